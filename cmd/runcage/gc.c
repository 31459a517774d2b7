#include "cmd/runcage/verb.h"

#include "base/log.h"
#include "libcontainer-c/audit/search.h"
#include "libcontainer-c/state/policy_file.h"

#include <stdio.h>

static bool follow_policy(struct call *call, string_list *removed, struct error *err)
{
    struct policy policy;
    struct problems problems;

    if (!policy_file_salvage(call->arena, &call->runtime, &policy, &problems, err))
        return false;
    if (problems.artifacts_in_doubt)
        log_warning(
            "no artifacts are removed, because the policy's mistakes may hide how long they are to be kept");

    const bool collected =
        problems.artifacts_in_doubt || artifacts_collect_garbage(call->arena, &policy, removed, err);
    if (!problems.audit_in_doubt) {
        /* Where a timer runs `gc`, no query has much of the log to catch up with. */
        OWNED_SEARCH search = NEW_SEARCH(call->arena);
        struct error stale;

        if (!search_open(&search, runtime_audit_log(call->arena, &policy), true, &stale))
            log_warning("the audit log's index was not brought up to date: %s", stale.message);
    }
    return collected;
}

static bool collect_layers(struct call *call, string_list *removed, struct error *err)
{
    return layers_collect_garbage(call->arena, removed, err);
}

static bool collect_applies(struct call *call, string_list *removed, struct error *err)
{
    return applies_collect_garbage(call->arena, runtime_images(call->arena), removed, err);
}

/* Trouble with one kind of garbage does not keep the others. The last failure is returned, and any earlier
 * one is logged. */
static bool collect(struct call *call, struct error *err)
{
    bool (*const collectors[])(struct call *, string_list *,
                               struct error *) = {collect_layers, collect_applies, follow_policy};
    string_list containers = {0};
    string_list directories = {0};
    bool collected = containers_collect_garbage(call->arena, &call->runtime, &containers, err);

    FOR_EACH_IN_ARRAY (collector, collectors) {
        struct error problem;

        if ((*collector)(call, &directories, &problem))
            continue;
        if (!collected)
            log_error("%s", err->message);
        *err = problem;
        collected = false;
    }
    FOR_EACH (id, containers)
        printf("removed container %s\n", *id);
    FOR_EACH (path, directories)
        printf("removed %s\n", *path);
    return collected;
}

const struct verb verb_gc = {
    .name = "gc",
    .operands = "",
    .summary = "finish what a crash or a failed teardown left, and remove expired artifacts",
    .takes_global_flags = true,
    .run = collect,
};
