/* What keeps the caps in force when the warden itself is stopped, by Ctrl-Z or by SIGSTOP. */
#pragma once

#include "libcontainer-c/warden/warden.h"

/* Has the kernel send this process a SIGCONT, with the code SI_TIMER, soon after `deadline_ms`. */
void wake_up_at(struct wake_up *wake_up, int64_t deadline_ms);

/* Freezes the sandbox and stops this process, until it is continued or the wall time is over. */
void warden_suspend(struct warden *warden, int64_t wall_deadline_ms);
