/* The bridge: before the deputies it is the guest, and it carries their jobs over the link to a microVM.
 * It is the one program of runcage's that reads what the VM says, so it is jailed as QEMU is. */
#pragma once

#include "libcontainer-c/backend/microvm/flow.h"

struct job {
    struct arena arena;
    uint32_t id;
    int line, channel; /* both -1 for a table of processes */
    struct flow flows[FLOWS];
};

struct bridge {
    struct arena arena;
    struct link link;
    LIST(struct job) jobs;
    uint32_t last_id;
    bool greeted;
};

/* hearing.c: acts on every whole frame that has come. After a failure the guest is not to be heard again. */
MUST_CHECK bool bridge_hear_guest(struct bridge *bridge, struct error *err);

/* deputies.c. The first is false once the container's deputy is gone. */
MUST_CHECK bool bridge_take_errand(struct bridge *bridge, int errands);
void bridge_hear_line(struct bridge *bridge, struct job *job);
void bridge_hear_channel(struct bridge *bridge, struct job *job);
void bridge_drop_finished_jobs(struct bridge *bridge);
