/* Pseudo-terminals. Functions that return a descriptor return -1 on failure. */
#pragma once

#include "spec/config.h"

/* A new terminal from the devpts at /dev/pts under `root`, which is checked to be one. */
int terminal_create(int root, struct console_size size, struct error *err);

/* The other end, asked of the kernel and not looked up by name. */
int terminal_open_peer(int master, struct error *err);

void terminal_copy_size(int from, int to);

/* Hands a terminal to the engine that listens at --console-socket. */
MUST_CHECK bool terminal_send(int connection, int master, struct error *err);
