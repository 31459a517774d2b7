/* What /proc says about a process in the sandbox. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct process_stat {
    pid_t pid, parent, group, session;
    char state; /* the letter that `ps` shows */
    uint64_t resident_bytes;

    /* These are in clock ticks. The first two include the children that the process has reaped. */
    uint64_t user_time, system_time, start_time;
};

/* All but `pid` is 0 for a process that is gone. `proc` is open on a /proc. */
struct process_stat process_stat_read(int proc, pid_t pid);
