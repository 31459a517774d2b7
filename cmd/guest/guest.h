/* runcage's guest: the first process inside gVisor. It starts each job with the routines that the native
 * back end uses, and reports how it ended. It is another user than the workload, who cannot signal it. */
#pragma once

#include "libcontainer-c/backend/deputy/guest_protocol.h"
#include "libcontainer-c/backend/native/leftovers.h"

#include <poll.h>

/* No image names this user. */
enum { GUEST_ID = 0x7ffffff0 };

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

struct job {
    pid_t pid;
    int status;
    int64_t drain_until_ms; /* 0 while it lives; then how long its terminal may wait for a reader */
    size_t drained;
    struct leftovers leftovers; /* `output` is -1 unless they are still to be waited for */
    int line;                   /* -1 once the deputy is gone */
    int master;                 /* of its terminal; -1 for none */
    int outer;                  /* the host's terminal */
    int64_t pids;               /* for the container's init, the limit that it started with; otherwise 0 */
    bool first;                 /* it is the container's init */
    int demands;                /* leads to the process that signals its foreground */
    struct held_line held;
    struct pump input, output;
};

/* furnish.c. The first is the guest's to do; the second the first job's, in whose pid namespace it is. */
MUST_CHECK bool populate_devices(struct error *err);
MUST_CHECK bool populate_kernel_files(const struct order *order, int terminal, struct error *err);
MUST_CHECK bool populate_share(const struct setup *setup, struct error *err);

/* spawn.c. Takes a job's line, and leaves `pid` at 0 if the deputy has been told of a failure. */
struct job job_spawn(int line);

/* processes.c. `proc` is the guest's own, which the first job covers with its namespace's. */
void processes_limit(int proc, int32_t pids);

/* gVisor does not count the forks that it refuses, so the guest looks for a full table of processes. */
struct pids_watch {
    int64_t limit; /* 0 or less if there is none, or it has been reached */
    int64_t count, interval_ms, due_ms;
};

/* Looks, and sets `due_ms`. True the first time that the limit is found reached. */
bool processes_reach_limit(struct pids_watch *watch);

/* memory.c. The host's kernel cannot kill a single process in here, so the guest does when it is told to. */
struct oom_kill {
    pid_t exec;         /* that the victim descended from; 0 if none did */
    int64_t settled_ms; /* until then, an order may have been given before the kill */
};

/* Returns the job that the victim descends from, or NULL. */
const struct job *memory_kill_largest(int proc, const struct job *jobs, size_t count, struct oom_kill *last);

/* keys.c. Only a process of a terminal's own session may ask for its foreground, so the job's process
 * takes the terminal and leaves one there. */
MUST_CHECK bool keys_start_signaller(int terminal, int demands, struct error *err);
void keys_signal(const struct job *job, int signal);

/* Acts on up to MAX_TYPED bytes, and puts what the terminal is to get in the job's empty input pump. */
void keys_take(struct job *job, const char *typed, size_t length);

/* terminal.c */
int terminal_make(struct job *job, struct console_size size, struct error *err);
void terminal_resize(const struct job *job, struct console_size size);
void terminal_set_newlines(const struct job *job, bool translated);
void terminal_interests(const struct job *job, struct pollfd interests[2]);
void terminal_serve(struct job *job, const struct pollfd events[2]);

/* For a dead job: delivers what can be, and says whether its terminal has nothing left. */
bool terminal_drain(struct job *job);
void terminal_close(struct job *job);
