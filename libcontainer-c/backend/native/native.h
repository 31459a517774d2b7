/* The processes of the native back end. The other back ends reuse their first steps. */
#pragma once

#include "libcontainer-c/isolation/setup.h"

/* entry.c. `child_main` is what the process that is born in the container's namespaces goes on to do. */
_Noreturn void entry_main(struct setup *setup, void (*child_main)(struct setup *setup));

/* init.c. init_take_place enters the cgroup, and the namespaces that the entry process left to init. */
_Noreturn void init_main(struct setup *setup);
MUST_CHECK bool init_take_place(struct setup *setup, struct error *err);
MUST_CHECK bool init_make_working_directory(const struct setup *setup, struct error *err);
MUST_CHECK bool init_run_create_hooks(const struct setup *setup, struct error *err);

/* exec.c. The entry process calls exec_enter, and its child calls the other two. */
MUST_CHECK bool exec_enter(struct setup *setup, struct error *err);
_Noreturn void exec_main(struct setup *setup);
MUST_CHECK bool exec_take_place(struct setup *setup, struct error *err);

/* reaper.c: executes the workload's program, as a child of the reaper if the plan has one. */
_Noreturn void workload_become(struct setup *setup);
