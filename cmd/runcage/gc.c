#include "cmd/runcage/verb.h"

#include "base/log.h"

#include <stdio.h>

/* Trouble with one kind of garbage does not keep the other. */
static bool collect(struct call *call, struct error *err)
{
    string_list containers = {0};
    string_list folders = {0};
    struct error with_folders;
    const bool no_containers = containers_collect_garbage(call->arena, &call->runtime, &containers, err);
    const bool no_folders = artifacts_collect_garbage(call->arena, &call->runtime, &folders, &with_folders);

    FOR_EACH (id, containers)
        printf("removed container %s\n", *id);
    FOR_EACH (path, folders)
        printf("removed %s\n", *path);
    if (no_folders)
        return no_containers;
    if (!no_containers)
        log_error("%s", err->message);
    *err = with_folders;
    return false;
}

const struct verb verb_gc = {
    .name = "gc",
    .operands = "",
    .summary = "finish what a crash or a failed teardown left, and remove expired artifacts",
    .takes_global_flags = true,
    .run = collect,
};
