/* Describes a sandbox's project for a diff, an apply or a search. */
#include "libcontainer-c/sandbox/internal.h"

struct review sandbox_review(struct arena *arena, const struct process *init)
{
    const struct sandbox *sandbox = init->sandbox;

    return (struct review){.arena = arena,
                           .project = sandbox->project,
                           .rootless = !runtime_has_host_privilege(),
                           .secrets = sandbox->plan->secrets,
                           .memory = sandbox->container.directory};
}
