/* The sandbox's processes, grouped into the jobs that may be killed for filling its disk. */
#pragma once

#include "base/arena.h"
#include "cmd/agent/process_stat.h"

/* A process is in the job of its topmost ancestor in the same process group. So a command is one job, and so
 * is each process that a finished command has left in the background. */
struct job_member {
    struct process_stat stat;
    pid_t job; /* the pid of that ancestor */
    uid_t user;
    gid_t group;
};

typedef LIST(struct job_member) job_member_list;

/* Leaves out the caller and the sandbox's init. */
job_member_list jobs_list(struct arena *arena, int proc);

/* Only a process of the same user may see another's descriptors or change its limits. These two make the
 * caller such a process, and root again. */
bool jobs_become_owner(const struct job_member *member);
void jobs_become_root(void);

void jobs_kill(int proc, pid_t job);
