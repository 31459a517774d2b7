/* The bridge stands in for a microVM's agent on the host. It joins its clients' links onto the one serial
 * line, and turns the descriptors that they pass into streams. It is the first to read what the guest says,
 * so it is jailed as QEMU is. */
#pragma once

#include "cmd/agent/flow.h"

/* One process of a proxy or a warden, or one table of processes. */
struct route {
    struct arena arena;
    uint32_t id;         /* the number by which frames on the serial line name this process */
    struct link *client; /* the link to its proxy or warden; NULL for a table, and once it is dropped */
    uint32_t clients_id; /* the number by which frames on that link name it */
    bool is_ready;       /* FRAME_READY has come; before that, the guest has nowhere to put input */
    struct flow flows[FLOWS];
};

/* The most that may wait to be sent on a link. */
enum { MAX_BACKLOG_BYTES = 1 << 20 };

struct bridge {
    struct arena arena;
    struct link control, guest;
    LIST(struct link *) clients;
    LIST(struct route) routes;
    uint32_t last_id;
    bool greeted;
};

/* bridge.c. Returns the exit status. */
int bridge_main(void);

/* guest_frames.c: acts on every whole frame that has come. After a failure the guest is not to be heard
 * again. */
MUST_CHECK bool bridge_hear_guest(struct bridge *bridge, struct error *err);
