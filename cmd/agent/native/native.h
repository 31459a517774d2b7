/* The agent on a Linux kernel, whether the host's or a microVM's. It builds the sandbox with the native back
 * end when the first process is spawned, and later processes join it as an `exec` does. The workload gets a
 * cgroup that the agent is not in, so it cannot starve the agent. */
#pragma once

#include "cmd/agent/agent.h"
#include "cmd/agent/microvm/microvm.h"
#include "libcontainer-c/isolation/launch.h"

struct native {
    struct sandbox_plan plan;
    struct handles handles;
    struct cgroup cgroup;
    struct exec_target init;
    uint64_t oom_kills;
    struct delivery delivery;
};

/* native.c: has the spawner start a process of FRAME_RUN. */
MUST_CHECK bool native_run(struct agent *agent, struct process *process, struct error *err);

/* container.c. container_prepare opens what the plan mounts, and makes the cgroup. */
MUST_CHECK bool container_prepare(struct agent *agent, bool networked, struct error *err);
MUST_CHECK bool container_limit(const struct native *native, struct error *err);
void container_check_caps(struct agent *agent);
void container_tear_down(struct agent *agent);
