/* Signals by name, and a clean slate for a program that is about to be started. */
#pragma once

#include "base/compiler.h"

/* "TERM", "SIGTERM", "term", "RTMIN+3" or "15"; -1 if it is none. */
int signal_from_name(const char *name);

/* Default actions and an empty mask: both would otherwise survive exec. */
void signals_reset(void);

/* The mask alone. */
void signals_unblock(void);
