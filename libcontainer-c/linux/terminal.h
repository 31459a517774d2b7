/* Pseudo-terminals. Functions that return a descriptor return -1 on failure. */
#pragma once

#include "spec/config.h"

/* Returns the master of a new terminal from /dev/pts under `root`. The file system is checked to be a devpts,
 * because the container's files are not trusted. */
int terminal_create(int root, struct console_size size, struct error *err);

/* Opens the slave side through the master (TIOCGPTPEER), because a path inside the container could have been
 * replaced. */
int terminal_open_peer(int master, struct error *err);

void terminal_copy_size(int from, int to);

/* Hands a terminal to the engine that listens at --console-socket. */
MUST_CHECK bool terminal_send(int connection, int master, struct error *err);
