/* The one serial line between the bridge and a microVM's init, and all else that those two must agree on.
 * It carries frames, each for one job: the container's init, an exec, or a table of processes. */
#pragma once

#include "base/file.h"
#include "base/version.h"

#include <poll.h>
#include <stdint.h>

#define BRIDGE_PROGRAM "runcage-bridge"

/* Its stdin is the socket on which jobs come. */
enum { BRIDGE_LINK = 3, BRIDGE_BINARY, BRIDGE_DESCRIPTORS };
enum { BRIDGE_HEARD_NONSENSE = 2 };

#define TREE_TAG "tree"

/* A range that is never routed. The router's address stands for the sealed namespace's loopback. */
#define GUEST_NETWORK "192.0.0.0/24"
#define GUEST_NETMASK "255.255.255.0"
#define GUEST_ROUTER "192.0.0.2"
#define GUEST_ADDRESS "192.0.0.15"

/* Frames carry structs as they are in memory, so both ends must be of one release. */
#define LINK_GREETING "runcage " RUNCAGE_VERSION ", link 1"

enum frame_kind {
    /* to the guest */
    FRAME_TIME,    /* nanoseconds since 1970, as an int64_t */
    FRAME_PIECE,   /* of what the next FRAME_ORDER or FRAME_COMMAND is about */
    FRAME_ORDER,   /* order_pack: a new job */
    FRAME_COMMAND, /* command_pack */
    FRAME_START,
    FRAME_LIST, /* a new job, whose output is the table */
    FRAME_DROP, /* the job's deputy is gone */
    /* from the guest */
    FRAME_HELLO,   /* LINK_GREETING, before all else */
    FRAME_MESSAGE, /* a struct message, for the job's channel */
    FRAME_HANG_UP, /* that channel's end */
    FRAME_DEAD,    /* only the rest of its output is still to come */
    /* either way */
    FRAME_NOTE, /* a struct job_note */
    FRAME_DATA, /* these four have a `stream`; see flow.h */
    FRAME_END,
    FRAME_TAKEN, /* how many bytes, as a uint32_t */
    FRAME_SHUT,
};

enum { MAX_FRAME_BYTES = 32768 };

struct frame_header {
    uint8_t kind, stream;
    uint16_t length;
    uint32_t job;
};

struct frame {
    struct frame_header header;
    const char *payload;
};

struct link {
    int fd; /* does not block */
    struct arena arena;
    LIST(char) queue; /* to be sent, from `sent` on */
    size_t sent;
    size_t start, end; /* of what has come, and is not yet taken */
    char received[2 * (sizeof(struct frame_header) + MAX_FRAME_BYTES)];
};

/* These only queue. */
void link_send(struct link *link, struct frame_header header, const void *payload);
void link_say(struct link *link, enum frame_kind kind, uint32_t job, const void *payload, size_t length);
void link_send_whole(struct link *link, enum frame_kind kind, uint32_t job, struct bytes whole);

size_t link_backlog(const struct link *link);

/* Each is false once the other end is gone. Every whole frame is to be taken before more is received. */
MUST_CHECK bool link_flush(struct link *link);
MUST_CHECK bool link_receive(struct link *link);

/* The payload lasts until the next link_receive. */
enum link_result { LINK_FRAME, LINK_EMPTY, LINK_NONSENSE };

enum link_result link_take(struct link *link, struct frame *frame);

/* Copies a payload that must be of just this size. */
MUST_CHECK bool frame_holds(const struct frame *frame, void *value, size_t size);
