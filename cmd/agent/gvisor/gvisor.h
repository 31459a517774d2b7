/* The agent inside gVisor. runsc has built the sandbox, so a process is simply forked and confined. gVisor
 * has no cgroups, so the agent watches the pids limit and chooses whom to kill for lack of memory. */
#pragma once

#include "cmd/agent/agent.h"
#include "libcontainer-c/backend/native/leftovers.h"
#include "libcontainer-c/backend/native/native.h"

/* The user of the agent and of its reaper. No image names it. */
enum { AGENT_ID = 0x7ffffff0 };

struct gvisor {
    int proc;                   /* the agent's /proc, which the first process covers with its namespace's */
    pid_t reaper;               /* 0 where the first process is pid 1 itself */
    struct leftovers leftovers; /* `output` is -1 unless leftover processes are still to be waited for */

    /* gVisor does not count the forks that it refuses, so the agent looks for a full table of processes. */
    int64_t pids_limit; /* 0 or less if there is no limit */
    bool pids_ran_out;
    int64_t pids_count, pids_interval_ms;

    /* The last kill for lack of memory. */
    pid_t killed_exec;     /* the exec that the victim descended from; 0 for none */
    uint64_t killed_bytes; /* the victim's resident memory */
    int64_t settled_ms;    /* until this time, a request to free memory may have been sent before that kill */
};

/* populate.c. The agent calls populate_devices. The first process calls the other two, in its pid
 * namespace. */
MUST_CHECK bool populate_devices(struct error *err);
MUST_CHECK bool populate_kernel_files(const struct config *config, int terminal, struct error *err);
MUST_CHECK bool populate_share(const struct setup *setup, struct error *err);

/* spawn.c */
MUST_CHECK bool gvisor_spawn(struct agent *agent, struct process *process, struct error *err);
MUST_CHECK bool gvisor_adopt_template(struct agent *agent, struct bytes packed, struct error *err);
MUST_CHECK bool gvisor_run(struct agent *agent, struct process *process, struct error *err);

/* pids.c. pids_admit says whether the limit leaves room for a process that the agent is about to fork. */
void pids_watch(struct agent *agent, int64_t limit);
void pids_lower(struct agent *agent, int64_t limit);
void pids_check(struct agent *agent);
bool pids_admit(struct agent *agent);

/* memory.c */
void memory_kill_largest(struct agent *agent);
