#include "cmd/api/mcp/description.h"

static const char *describe_limits(struct arena *arena, pair_list limits)
{
    static const char *const words[LIMITS] = {
        [LIMIT_CPUS] = "CPUs",
        [LIMIT_MEMORY] = "memory",
        [LIMIT_PIDS] = "processes and threads",
        [LIMIT_OPEN_FILES] = "open files",
        [LIMIT_WALL_TIME] = "wall time",
        [LIMIT_CPU_TIME] = "CPU time",
        [LIMIT_OUTPUT] = "printed output",
        [LIMIT_SCRATCH] = "disk space",
        [LIMIT_SCRATCH_FILES] = "files on disk",
    };
    string_list parts = {0};

    for (enum limit limit = 0; limit < LIMITS; limit++) {
        const char *value = pairs_find(limits, limit_key(limit)->name);

        if (value)
            LIST_PUSH(arena, parts, arena_format(arena, "%s %s", words[limit], value));
    }
    return parts.count > 0 ? strings_join(arena, parts, ", ") : "none";
}

const char *describe_sandbox(struct arena *arena, const struct tool_facts *facts)
{
    const char *network = "There is no network, so nothing can be downloaded or installed.";
    const char *packages = "";
    string_list programs = {0};

    if (facts->allowed_hosts.count > 0)
        network = arena_format(arena, "The network reaches only %s.",
                               strings_join(arena, facts->allowed_hosts, ", "));
    if (facts->python_packages.count > 0)
        packages = arena_format(arena, " Python has %s.", strings_join(arena, facts->python_packages, ", "));
    LIST_PUSH_ALL(arena, programs, facts->interpreters);
    LIST_PUSH_ALL(arena, programs, facts->programs);
    return arena_format(arena, "Installed are, among others: %s.%s %s Limits: %s.",
                        strings_join(arena, programs, ", "), packages, network,
                        describe_limits(arena, facts->limits));
}
