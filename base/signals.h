/* Signal names and sets, and resetting signals for a program that is about to be started. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* A set of signals as a number has bit N-1 for signal N. */
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

/* Whether the set holds the signal. False for a number that is no signal. */
bool signals_contain(uint64_t set, int signal);

/* Blocks every signal, and returns a non-blocking signalfd for them all, or -1. */
int signals_hold_all(struct error *err);

/* Empties a non-blocking signalfd, and returns the set of signals that it held. */
uint64_t signals_read(int signalfd);

/* Accepts "TERM", "SIGTERM", "term", "RTMIN+3" or "15". Returns -1 for anything that is not a signal. */
int signal_from_name(const char *name);

/* Restores every default action and unblocks every signal. Ignored and blocked signals would otherwise
 * survive exec. */
void signals_reset(void);

/* Unblocks every signal, and leaves the actions alone. */
void signals_unblock(void);
