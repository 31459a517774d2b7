/* Messages that wait for a reader, the oldest first. */
#pragma once

#include "libcontainer-c/protocol/session.h"

struct chunk {
    struct chunk *next;
    enum session_kind kind;
    size_t start, end; /* the part of `bytes` that is still to be passed on */
    char bytes[];
};

struct queue {
    struct chunk *first, *last;
    size_t size;  /* the memory that the chunks take */
    size_t *held; /* a sum over several queues, to which this one adds its `size` */
};

void queue_push(struct queue *queue, enum session_kind kind, const void *bytes, size_t length);

/* Says that the first chunk's next `length` bytes have been passed on. A chunk goes once it has none left. */
void queue_consume(struct queue *queue, size_t length);

void queue_clear(struct queue *queue);
