#include "cmd/runcage/create_flags.h"

static bool create(struct call *call, struct error *err)
{
    struct create_options options;

    if (!create_options_from(call, &options, err))
        return false;
    options.io.detach = true;
    return container_create(&call->runtime, &options, err);
}

static const struct flag flags[] = {SHARED_CREATE_FLAGS, {0}};

const struct verb verb_create = {
    .name = "create",
    TAKES_ID,
    .summary = "create a container from a bundle, ready to start",
    .flags = flags,
    .flags_size = sizeof(struct create_flags),
    .enters_container = true,
    .run = create,
};
