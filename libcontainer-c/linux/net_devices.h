/* linux.netDevices: moves interfaces of the host into a container's network namespace. */
#pragma once

#include "spec/config.h"

#include <sys/types.h>

/* Each interface keeps its permanent, global addresses, and is brought up. */
MUST_CHECK bool net_devices_move(const struct config *config, pid_t container, struct error *err);
