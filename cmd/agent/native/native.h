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
    uint64_t claimed_kills; /* the last of those that a process of FRAME_RUN was taken for */
    struct delivery delivery;
};

/* container.c. container_prepare opens what the plan mounts, and makes the cgroup. */
MUST_CHECK bool container_prepare(struct agent *agent, bool networked, struct error *err);
MUST_CHECK bool container_limit(const struct native *native, struct error *err);
void container_check_caps(struct agent *agent);
void container_tear_down(struct agent *agent);
