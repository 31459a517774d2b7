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
    FOR_EACH (queued, link->descriptors)
        fd_close(&queued->fd);
    link->descriptors.count = link->queue.count = 0;
    arena_free(&link->arena);
}

struct link *link_new(int fd, bool takes_descriptors)
{
    struct link opened = link_open(fd, takes_descriptors);
    struct link *link = arena_alloc(&opened.arena, 1, sizeof *link);

    *link = opened;
    return link;
}

void link_delete(struct link *link)
{
    struct link copy = *link;

    link_close(&copy);
}

struct pollfd link_interest(const struct link *link)
{
    return (struct pollfd){link->fd, link->queue.count > 0 ? POLLIN | POLLOUT : POLLIN, 0};
}

void bytes_append(struct arena *arena, byte_list *list, const void *bytes, size_t length)
{
    if (list->count + length >= list->capacity) {
        char *room = arena_alloc(arena, list->capacity = 2 * (list->count + length) + 1, 1);

        list->items = list->items ? memcpy(room, list->items, list->count) : room;
    }
    if (length > 0)
        memcpy(list->items + list->count, bytes, length);
    list->count += length;
}

void link_queue(struct link *link, struct frame_header header, const void *payload)
{
    bytes_append(&link->arena, &link->queue, &header, sizeof header);
    bytes_append(&link->arena, &link->queue, payload, header.length);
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

void link_queue_descriptor(struct link *link, struct frame_header header, int descriptor)
{
    LIST_PUSH(&link->arena, link->descriptors, (struct queued_descriptor){link->queue.count, descriptor});
    bytes_append(&link->arena, &link->queue, &header, sizeof header);
}

bool frame_pass(int socket, struct frame_header header, int descriptor)
{
    return unix_send(socket, &header, sizeof header, descriptor);
}

/* Sends the bytes from `sent` up to the next descriptor, or that descriptor's frame if it is due. `*passed`
 * counts the descriptors that have gone. */
static ssize_t send_some(struct link *link, size_t sent, size_t *passed)
{
    struct queued_descriptor *next =
        *passed < link->descriptors.count ? &link->descriptors.items[*passed] : NULL;
    const char *bytes = link->queue.items + sent;

    if (!next || next->at > sent)
        return write(link->fd, bytes, (next ? next->at : link->queue.count) - sent);
    if (!unix_send(link->fd, bytes, sizeof(struct frame_header), next->fd))
        return -1;
    fd_close(&next->fd);
    ++*passed;
    return sizeof(struct frame_header);
}

bool link_flush(struct link *link)
{
    byte_list *queue = &link->queue;
    size_t sent = 0;
    size_t passed = 0;
    ssize_t wrote = 0;

    while (sent < queue->count && (wrote = send_some(link, sent, &passed)) > 0)
        sent += (size_t)wrote;
    queue->count -= sent;
    if (sent > 0)
        memmove(queue->items, queue->items + sent, queue->count);
    link->descriptors.count -= passed;
    for (size_t i = 0; i < link->descriptors.count; i++) {
        link->descriptors.items[i] = link->descriptors.items[passed + i];
        link->descriptors.items[i].at -= sent;
    }
    return wrote >= 0 || errno == EAGAIN || errno == EINTR;
}

/* The kernel ends a read after the bytes that came with a descriptor, so at most one comes at a time. It
 * comes with the first byte of its frame. If the rest of that frame found no room, only that is read now. */
bool link_receive(struct link *link)
{
    memmove(link->received, link->received + link->start, link->end - link->start);
    link->end -= link->start;
    link->start = 0;

    const bool completes = link->descriptor >= 0 && link->end > 0 && link->end < sizeof(struct frame_header);
    if (!completes)
        fd_close(&link->descriptor);

    const size_t room = (completes ? sizeof(struct frame_header) : RECEIVED_BYTES) - link->end;
    const ssize_t got = unix_receive(link->fd, link->received + link->end, room,
                                     link->takes_descriptors && !completes ? &link->descriptor : NULL);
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
