#include "libcontainer-c/backend/microvm/link.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

size_t link_backlog(const struct link *link)
{
    return link->queue.count - link->sent;
}

static void make_room(struct link *link, size_t more)
{
    const size_t backlog = link_backlog(link);
    struct arena fresh = {0};

    if (link->queue.count + more <= link->queue.capacity)
        return;
    link->queue.capacity = 2 * (backlog + more) + MAX_FRAME_BYTES;

    char *room = arena_alloc(&fresh, link->queue.capacity, 1);
    if (backlog > 0)
        memcpy(room, link->queue.items + link->sent, backlog);
    arena_free(&link->arena);
    link->arena = fresh;
    link->queue.items = room;
    link->queue.count = backlog;
    link->sent = 0;
}

void link_send(struct link *link, struct frame_header header, const void *payload)
{
    make_room(link, sizeof header + header.length);
    memcpy(link->queue.items + link->queue.count, &header, sizeof header);
    if (header.length > 0)
        memcpy(link->queue.items + link->queue.count + sizeof header, payload, header.length);
    link->queue.count += sizeof header + header.length;
}

void link_say(struct link *link, enum frame_kind kind, uint32_t job, const void *payload, size_t length)
{
    link_send(link, (struct frame_header){.kind = (uint8_t)kind, .length = (uint16_t)length, .job = job},
              payload);
}

void link_send_whole(struct link *link, enum frame_kind kind, uint32_t job, struct bytes whole)
{
    for (size_t at = 0; at < whole.length; at += MAX_FRAME_BYTES)
        link_say(link, FRAME_PIECE, job, whole.data + at, MIN(whole.length - at, MAX_FRAME_BYTES));
    link_say(link, kind, job, NULL, 0);
}

bool link_flush(struct link *link)
{
    while (link_backlog(link) > 0) {
        const ssize_t wrote = write(link->fd, link->queue.items + link->sent, link_backlog(link));

        if (wrote <= 0)
            return wrote == 0 || errno == EAGAIN || errno == EINTR;
        link->sent += (size_t)wrote;
    }
    link->sent = link->queue.count = 0;
    return true;
}

bool link_receive(struct link *link)
{
    memmove(link->received, link->received + link->start, link->end - link->start);
    link->end -= link->start;
    link->start = 0;

    const ssize_t got = read(link->fd, link->received + link->end, sizeof link->received - link->end);
    if (got > 0)
        link->end += (size_t)got;
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
}

enum link_result link_take(struct link *link, struct frame *frame)
{
    const size_t there = link->end - link->start;

    if (there < sizeof frame->header)
        return LINK_EMPTY;
    memcpy(&frame->header, link->received + link->start, sizeof frame->header);
    if (frame->header.length > MAX_FRAME_BYTES)
        return LINK_NONSENSE;
    if (there < sizeof frame->header + frame->header.length)
        return LINK_EMPTY;
    frame->payload = link->received + link->start + sizeof frame->header;
    link->start += sizeof frame->header + frame->header.length;
    return LINK_FRAME;
}

bool frame_holds(const struct frame *frame, void *value, size_t size)
{
    if (frame->header.length != size)
        return false;
    memcpy(value, frame->payload, size);
    return true;
}
