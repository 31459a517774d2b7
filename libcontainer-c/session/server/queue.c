#include "libcontainer-c/session/server/queue.h"

#include "base/needed.h"

#include <stdlib.h>
#include <string.h>

void queue_push(struct queue *queue, enum session_kind kind, const void *bytes, size_t length)
{
    struct chunk *chunk = needed(malloc(sizeof *chunk + length));

    *chunk = (struct chunk){.kind = kind, .end = length};
    if (length > 0)
        memcpy(chunk->bytes, bytes, length);
    *(queue->first ? &queue->last->next : &queue->first) = chunk;
    queue->last = chunk;
    queue->size += sizeof *chunk + length;
    *queue->held += sizeof *chunk + length;
}

void queue_consume(struct queue *queue, size_t length)
{
    struct chunk *chunk = queue->first;

    chunk->start += length;
    if (chunk->start < chunk->end)
        return;
    queue->first = chunk->next;
    queue->size -= sizeof *chunk + chunk->end;
    *queue->held -= sizeof *chunk + chunk->end;
    free(chunk);
}

void queue_clear(struct queue *queue)
{
    while (queue->first)
        queue_consume(queue, queue->first->end - queue->first->start);
}
