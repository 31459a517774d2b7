/* A process's terminal. It is one of the sandbox's own, because a host's has neither a name nor a size in
 * there. Where the host has passed descriptors, of its own terminal or of pipes, bytes are pumped to and from
 * those. */
#pragma once

#include "base/error.h"

#include <poll.h>

enum { MAX_TYPED = 2048 };

/* A line that is being typed, of which the start has been echoed. */
struct held_line {
    size_t length, shown;
    char bytes[MAX_TYPED];
};

/* Bytes on their way between two terminals. */
struct pump {
    int from, to;
    size_t start, end;
    char bytes[2 * MAX_TYPED];
};

/* Each descriptor is -1 where there is none. */
struct terminal {
    int master;
    int peer;      /* keeps the terminal alive while the workload has it closed */
    int typed;     /* the host's descriptor from which input comes */
    int shown;     /* the host's descriptor to which output goes */
    int signaller; /* a pipe to the process that signals the foreground, where the kernel does not */
    struct held_line held;
    struct pump input, output;
    size_t drained;
};

/* terminal.c. terminal_attach takes ownership of `master`. */
void terminal_attach(struct terminal *terminal, int master);
void terminal_resize(const struct terminal *terminal, uint16_t rows, uint16_t columns);
void terminal_keep_newlines(const struct terminal *terminal);
void terminal_interests(const struct terminal *terminal, struct pollfd interests[2]);
void terminal_serve(struct terminal *terminal, const struct pollfd events[2]);

/* For a dead process: delivers what can be, and says whether the terminal has nothing left. */
bool terminal_drain(struct terminal *terminal);
void terminal_close(struct terminal *terminal);

/* keys.c. Only a process of a terminal's own session may ask for its foreground, so the workload's process
 * takes the terminal and leaves a signaller there, which reads signals from `requests`. */
MUST_CHECK bool keys_start_signaller(int terminal, int requests, struct error *err);
void keys_signal(const struct terminal *terminal, int signal);

/* Acts on up to MAX_TYPED bytes, and puts what the terminal is to get in the empty input pump. */
void keys_take(struct terminal *terminal, const char *typed, size_t length);
