/* One end of a connection that carries frames: a Unix socket or a serial line. It never blocks. */
#pragma once

#include "base/file.h"
#include "libcontainer-c/protocol/frames.h"

#include <poll.h>

typedef LIST(char) byte_list;

/* The list is always followed by a NUL, unless it has been shortened. */
void bytes_append(struct arena *arena, byte_list *list, const void *bytes, size_t length);

/* A descriptor that is yet to be sent, with the frame that starts `at` bytes into the queue. */
struct queued_descriptor {
    size_t at;
    int fd;
};

struct link {
    int fd;
    bool takes_descriptors; /* never set where the other end is hostile */
    int descriptor; /* the last descriptor received, until the frame that it belongs to takes it; or -1 */
    struct arena arena;
    byte_list queue; /* what is yet to be sent */
    LIST(struct queued_descriptor) descriptors;
    char *received;
    size_t start, end; /* the part of `received` that link_take has not yet taken */
};

/* Owns `fd`, and stops it from blocking. */
struct link link_open(int fd, bool takes_descriptors);
void link_close(struct link *link);

/* The same for a link that others point to. It lies in its own arena. */
struct link *link_new(int fd, bool takes_descriptors);
void link_delete(struct link *link);

/* These four only queue frames, which link_flush sends. link_send_pieces splits `whole` into frames of the
 * kind FRAME_PIECE. */
void link_queue(struct link *link, struct frame_header header, const void *payload);
void link_send(struct link *link, enum frame_kind kind, uint32_t process, const void *payload, size_t length);
void link_send_number(struct link *link, enum frame_kind kind, uint32_t process, int64_t number);
void link_send_pieces(struct link *link, uint32_t process, struct bytes whole);

/* Queues a frame that has a descriptor and no payload. Owns `descriptor`. */
void link_queue_descriptor(struct link *link, struct frame_header header, int descriptor);

/* Sends a frame with a descriptor at once, so nothing may be queued for `socket`. Sets errno on failure. */
MUST_CHECK bool frame_pass(int socket, struct frame_header header, int descriptor);

struct pollfd link_interest(const struct link *link);

/* link_flush and link_receive return false once the other end is gone. Take every whole frame with link_take
 * before receiving more. */
MUST_CHECK bool link_flush(struct link *link);
MUST_CHECK bool link_receive(struct link *link);

enum link_result { LINK_FRAME, LINK_EMPTY, LINK_FRAME_TOO_LONG };

/* The payload lasts until the next link_receive. */
enum link_result link_take(struct link *link, struct frame *frame);

/* Copies a payload that must be of just this size. */
MUST_CHECK bool frame_holds(const struct frame *frame, void *value, size_t size);
