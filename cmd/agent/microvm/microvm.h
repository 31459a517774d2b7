/* What the agent does only as a microVM's init. */
#pragma once

#include "base/error.h"

/* boot.c. microvm_boot leaves the host's tree as the working directory, and returns the serial line or -1. */
int microvm_boot(struct error *err);
MUST_CHECK bool modules_load(const char *directory, struct error *err);

/* network.c. The resolver file names the gateway, and is to be shown in place of the plan's. */
MUST_CHECK bool network_bring_up(struct error *err);
int network_make_resolver_file(int tree, struct error *err);

struct delivery {
    uint64_t unsent;
    int64_t progress_at_ms;
    bool had_backlog;
};

/* Once the workload is dead: whether to keep the machine running for what its sockets have yet to send. */
bool network_is_delivering(struct delivery *delivery);
