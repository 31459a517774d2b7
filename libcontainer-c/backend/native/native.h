/* The processes of the native back end. The other back ends reuse their first steps. */
#pragma once

#include "libcontainer-c/isolation/setup.h"

/* entry.c. `child_main` is what the process that is born in the container's namespaces goes on to do. */
_Noreturn void entry_main(struct setup *setup, void (*child_main)(struct setup *setup));

/* Two of its steps. entry_prepare does what needs the host's privilege and paths, whatever is entered next.
 */
MUST_CHECK bool entry_prepare_filters(struct setup *setup, struct error *err);
MUST_CHECK bool entry_prepare(struct setup *setup, struct error *err);

/* init.c. init_take_place enters the cgroup, and the namespaces that the entry process left to init. */
_Noreturn void init_main(struct setup *setup);
MUST_CHECK bool init_take_place(struct setup *setup, struct error *err);
MUST_CHECK bool init_make_working_directory(const struct setup *setup, struct error *err);
MUST_CHECK bool init_run_create_hooks(const struct setup *setup, struct error *err);

/* exec.c. The entry process calls exec_enter, and its child calls the last three. After exec_enter_beside,
 * which is for the spawner, a child is not born in the pid namespace. */
MUST_CHECK bool exec_enter(struct setup *setup, struct error *err);
MUST_CHECK bool exec_enter_beside(struct setup *setup, struct error *err);
_Noreturn void exec_main(struct setup *setup);
MUST_CHECK bool exec_take_place(struct setup *setup, struct error *err);
MUST_CHECK bool exec_enter_cgroup(const struct setup *setup, struct error *err);

/* host_agent.c. host_agent_start starts the agent of a running sandbox as the caller's child, with `link` as
 * its control link, and returns its pid or -1. `reaper` is the channel to a lasting sandbox's init, or -1. */
pid_t host_agent_start(const struct launch *launch, int link, int reaper, struct error *err);

/* Takes a child of a process that has called exec_enter_beside as far as the spawner's own program. */
MUST_CHECK bool spawner_take_place(struct setup *setup, struct error *err);

/* Where the agent on the host finds its socket to the spawner. */
enum { AGENT_SPAWNER_FD = 3 };

/* reaper.c: executes the workload's program, as a child of the reaper if the plan has one. */
_Noreturn void workload_become(struct setup *setup);
