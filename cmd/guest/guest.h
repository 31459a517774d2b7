/* runcage's guest: the first process inside gVisor. It starts each job with the routines that the native
 * back end uses, and reports how it ended. It is another user than the workload, who cannot signal it. */
#pragma once

#include "libcontainer-c/backend/gvisor/guest_protocol.h"

#include <poll.h>

/* Bytes on their way between two terminals. */
struct pump {
    int from, to;
    size_t start, end;
    char bytes[4096];
};

struct job {
    pid_t pid;
    int line;   /* -1 once the deputy is gone */
    int master; /* of its terminal; -1 for none */
    int outer;  /* the host's terminal */
    struct pump input, output;
};

/* furnish.c. The first is the guest's to do; the second the first job's, in whose pid namespace it is. */
MUST_CHECK bool furnish_devices(struct error *err);
MUST_CHECK bool furnish_kernel_files(const struct order *order, struct error *err);

/* spawn.c. Takes a job's line, and leaves `pid` at 0 if the deputy has been told of a failure. */
struct job job_spawn(int line);

/* terminal.c */
int terminal_make(struct job *job, struct console_size size, struct error *err);
void terminal_resize(const struct job *job, struct console_size size);
void terminal_set_newlines(const struct job *job, bool translated);
void terminal_interests(const struct job *job, struct pollfd interests[2]);
void terminal_serve(struct job *job, const struct pollfd events[2]);

/* Delivers what a dead job left on its terminal. */
void terminal_close(struct job *job);
