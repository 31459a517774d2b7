/* The bridge stands in for a microVM's agent on the host. It joins the proxies' links onto the one serial
 * line, and turns the descriptors that they pass into streams. It is the first to read what the guest says,
 * so it is jailed as QEMU is. */
#pragma once

#include "cmd/agent/flow.h"

/* One proxy's process, or one table of processes. */
struct route {
    struct arena arena;
    uint32_t id;       /* the number by which frames on the serial line name this process */
    struct link proxy; /* the link to the proxy; its `fd` is -1 for a table, and once the proxy is gone */
    bool is_ready;     /* FRAME_READY has come; before that, the guest has nowhere to put input */
    struct flow flows[FLOWS];
};

struct bridge {
    struct arena arena;
    struct link control, guest;
    LIST(struct route) routes;
    uint32_t last_id;
    bool greeted;
};

/* bridge.c. Returns the exit status. */
int bridge_main(void);

/* guest_frames.c: acts on every whole frame that has come. After a failure the guest is not to be heard
 * again. */
MUST_CHECK bool bridge_hear_guest(struct bridge *bridge, struct error *err);
