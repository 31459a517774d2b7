#include "cmd/runcage/verb.h"

static bool remove_container(struct call *call, struct error *err)
{
    return container_delete(&call->runtime, call->operands.items[0], *(const bool *)call->flags, err);
}

static const struct flag flags[] = {{"force", "f", NULL, "kill it first if it is running", 0, FLAG_PLAIN},
                                    {0}};

const struct verb verb_delete = {
    .name = "delete",
    TAKES_ID,
    .summary = "remove a container and all that it holds",
    .flags = flags,
    .flags_size = sizeof(bool),
    .run = remove_container,
};
