/* Signal names, and resetting signals for a program that is about to be started. */
#pragma once

#include "base/compiler.h"

/* Accepts "TERM", "SIGTERM", "term", "RTMIN+3" or "15". Returns -1 for anything that is not a signal. */
int signal_from_name(const char *name);

/* Restores every default action and unblocks every signal. Ignored and blocked signals would otherwise
 * survive exec. */
void signals_reset(void);

/* Unblocks every signal, and leaves the actions alone. */
void signals_unblock(void);
