/* The wait, once a workload is dead, for the gateway to deliver what it has sent. */
#pragma once

#include "libcontainer-c/warden/warden.h"

/* It lasts while the servers take more, until the wall time is over or the warden is asked to stop. The
 * outcome gets the network's sums and losses. `was_stopped` says that someone has asked already. */
void warden_leave_network(struct warden *warden, bool was_stopped, struct outcome *outcome);
