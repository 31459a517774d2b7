/* The network namespace that the calling process is in: its loopback, and the seal around it. */
#pragma once

#include "base/error.h"

MUST_CHECK bool loopback_bring_up(struct error *err);

/* The seal is nftables rules that match no interface by name but loopback, so it covers every interface
 * that appears later. Each execution has tables of its own: in a shared namespace they all apply, and
 * the seal lasts until the last of them is removed. */
MUST_CHECK bool seal_apply(const char *execution, struct error *err);

/* Removes an execution's tables from the namespace `fd`, without staying in it. */
MUST_CHECK bool seal_remove(int fd, const char *execution, struct error *err);
