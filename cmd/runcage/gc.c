#include "cmd/runcage/verb.h"

#include <stdio.h>

static bool collect(struct call *call, struct error *err)
{
    string_list removed = {0};
    const bool collected = artifacts_collect_garbage(call->arena, &call->runtime, &removed, err);

    FOR_EACH (path, removed)
        printf("removed %s\n", *path);
    return collected;
}

const struct verb verb_gc = {.name = "gc",
                             .operands = "",
                             .summary = "remove artifacts that are older than artifacts.keep",
                             .run = collect};
