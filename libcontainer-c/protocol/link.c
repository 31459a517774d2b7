#include "libcontainer-c/protocol/link.h"

#include "base/fd.h"
#include "base/unix_message.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { RECEIVED_BYTES = 2 * (sizeof(struct frame_header) + MAX_FRAME_BYTES) };

struct link link_open(int fd, bool takes_descriptors)
{
    struct link link = {.fd = fd, .takes_descriptors = takes_descriptors, .descriptor = -1};

    (void)fcntl(fd, F_SETFL, O_NONBLOCK);
    link.received = arena_alloc(&link.arena, RECEIVED_BYTES, 1);
    return link;
}

void link_close(struct link *link)
{
    fd_close(&link->fd);
    fd_close(&link->descriptor);
    arena_free(&link->queue_arena);
    arena_free(&link->arena);
}

struct pollfd link_interest(const struct link *link)
{
    return (struct pollfd){link->fd, link_backlog(link) > 0 ? POLLIN | POLLOUT : POLLIN, 0};
}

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
    arena_free(&link->queue_arena);
    link->queue_arena = fresh;
    link->queue.items = room;
    link->queue.count = backlog;
    link->sent = 0;
}

void link_queue(struct link *link, struct frame_header header, const void *payload)
{
    make_room(link, sizeof header + header.length);
    memcpy(link->queue.items + link->queue.count, &header, sizeof header);
    if (header.length > 0)
        memcpy(link->queue.items + link->queue.count + sizeof header, payload, header.length);
    link->queue.count += sizeof header + header.length;
}

void link_send(struct link *link, enum frame_kind kind, uint32_t process, const void *payload, size_t length)
{
    link_queue(link, (struct frame_header){(uint8_t)kind, 0, (uint16_t)length, process}, payload);
}

void link_send_number(struct link *link, enum frame_kind kind, uint32_t process, int64_t number)
{
    link_send(link, kind, process, &number, sizeof number);
}

void link_send_pieces(struct link *link, uint32_t process, struct bytes whole)
{
    for (size_t at = 0; at < whole.length; at += MAX_FRAME_BYTES)
        link_send(link, FRAME_PIECE, process, whole.data + at, MIN(whole.length - at, MAX_FRAME_BYTES));
}

bool frame_pass(int socket, struct frame_header header, int descriptor)
{
    return unix_send(socket, &header, sizeof header, descriptor);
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

/* The kernel ends a read after the bytes that came with a descriptor, so at most one comes at a time. */
bool link_receive(struct link *link)
{
    memmove(link->received, link->received + link->start, link->end - link->start);
    link->end -= link->start;
    link->start = 0;
    fd_close(&link->descriptor);

    const ssize_t got = unix_receive(link->fd, link->received + link->end, RECEIVED_BYTES - link->end,
                                     link->takes_descriptors ? &link->descriptor : NULL);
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
        return LINK_FRAME_TOO_LONG;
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
