/* One direction of a relay. It holds a single buffer, and reads no more until that is written, so a
 * slow reader slows the writer and memory stays flat. No call blocks for more than a moment. */
#pragma once

#include "base/arena.h"

#include <poll.h>
#include <sys/types.h>

/* The most that one stream_fill reads. */
enum { STREAM_READ_BYTES = 65536 };

/* A stream that has carried this much is busy, and gets pipes of this size. */
enum { STREAM_BUSY_BYTES = 4 << 20, STREAM_PIPE_BYTES = 1 << 20 };

struct stream {
    int from, to; /* the source and the destination, which the stream owns; -1 once closed */
    char *buffer;
    size_t capacity, start, end;
    uint64_t filled;                                                    /* all that stream_fill has read */
    enum { PATH_UNTRIED, PATH_DIRECT, PATH_BLOCKED, PATH_NONE } direct; /* see stream_pass_directly */
    bool mid_line; /* the last byte written was no newline, or was not seen */

    /* The errno of the write that closed the stream; 0 if none did, or the reader just went away. */
    int write_error;
};

#define NO_STREAM ((struct stream){.from = -1, .to = -1})

struct stream stream_between(struct arena *arena, int from, int to);

/* Must come before any stream is used. */
void streams_prepare(void);

/* Like read, but fails with EINTR where that would block for more than a moment. */
ssize_t read_briefly(int fd, void *buffer, size_t size);

bool stream_has_pending(const struct stream *stream);

/* What the stream is waiting for; `fd` is -1 if nothing. */
struct pollfd stream_interest(const struct stream *stream);

/* Reads once, behind what is pending, and returns how much came. */
size_t stream_fill(struct stream *stream);

/* For a busy stream between two pipes, with nothing pending: moves fewer than `most` bytes without looking at
 * them. False if stream_fill has to do it, as it has for the last byte below a cap. */
bool stream_pass_directly(struct stream *stream, uint64_t most, size_t *moved);

/* Writes once. If that fails, the source is closed too, as a pipe between them would be. */
void stream_flush(struct stream *stream);

void stream_reserve(struct arena *arena, struct stream *stream, size_t room);
void stream_append(struct arena *arena, struct stream *stream, const char *bytes, size_t length);
void stream_close(struct stream *stream);
