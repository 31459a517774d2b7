#include "cmd/runcage/create_flags.h"

#include "base/log.h"

static bool run(struct call *call, struct error *err)
{
    struct create_options options;
    struct error leftover;

    if (!create_options_from(call, &options, err))
        return false;
    if (!options.io.detach) {
        struct run_result result = {.arena = call->arena};
        const bool ran = sandbox_run(&call->runtime, &options, &result, err);

        call->exit_status = result.exit_status;
        return ran;
    }
    if (!container_create(&call->runtime, &options, err))
        return false;
    if (container_start(&call->runtime, options.id, options.request.notify_socket, err))
        return true;
    if (!container_delete(&call->runtime, options.id, true, &leftover))
        log_warning("%s", leftover.message);
    return false;
}

static const struct flag flags[] = {
    SHARED_CREATE_FLAGS,
    CREATE_FLAG("detach", "d", NULL, "return once the container has started", options.io.detach),
    CREATE_FLAG("keep", NULL, NULL, "do not delete the container when it ends", options.keep),
    CREATE_FLAG("no-subreaper", NULL, NULL, "accepted for runc's sake: runcage never is one", no_subreaper),
    {0},
};

const struct verb verb_run = {
    .name = "run",
    TAKES_ID,
    .summary = "create and start a container, and delete it when it ends",
    .flags = flags,
    .flags_size = sizeof(struct create_flags),
    .enters_container = true,
    .run = run,
};
