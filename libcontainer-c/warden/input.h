/* The workload's standard input, where that is a pipe of the warden's. The caller's bytes are copied into it
 * without being consumed, and are consumed once the workload has read them. So what the workload does not
 * read stays for the caller's next command, although the workload never holds the caller's descriptor. */
#pragma once

#include "base/arena.h"
#include "base/digest.h"
#include "base/file.h"

#include <poll.h>
#include <sys/types.h>

enum input_source {
    SOURCE_UNKNOWN, /* the caller's stdin has not been readable yet */
    SOURCE_PIPE,
    SOURCE_SOCKET,
    SOURCE_FILE,
    /* These cannot be looked at without being consumed, so they are read one block or line ahead. */
    SOURCE_TERMINAL,
    SOURCE_MESSAGES,
    SOURCE_DEVICE,
};

struct input {
    struct arena *arena;
    int from, to; /* the caller's stdin and the workload's pipe, both owned here; -1 once closed */
    enum input_source source;
    int reads;    /* a signalfd for SIGIO, which the kernel sends whenever the workload reads */
    int pause;    /* a timer, while the caller's terminal belongs to another job */
    off_t offset; /* where in the caller's file `block` came from */

    /* Of the block on offer, the workload has read `taken` bytes, and its pipe has been given `written`. */
    char *block, *spare;
    size_t taken, written, length;

    bool widened;
    uint64_t bytes; /* how many bytes the workload has read; `hasher` hashes the same bytes */
    struct hasher hasher;
    const char *failure; /* why the workload may not have got its input whole; or NULL */
};

#define NO_INPUT ((struct input){.from = -1, .to = -1, .reads = -1, .pause = -1})

/* `callers` is the caller's stdin, which is borrowed. SIGIO must be blocked before the input is served, and
 * in no other signalfd. */
MUST_CHECK bool input_open(struct arena *arena, struct input *input, int callers, int *workloads_end,
                           struct error *err);

/* What the input is waiting for; `fd` is -1 if nothing. */
struct pollfd input_interest(const struct input *input);
void input_serve(struct input *input);

/* Consumes what the workload has read, and gives it the end of its input. */
void input_close(struct input *input);

/* Call this after input_close. Returns how many bytes were taken from the caller but never read by the
 * workload. */
size_t input_dropped(const struct input *input);
