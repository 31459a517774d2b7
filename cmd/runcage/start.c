#include "cmd/runcage/create_flags.h"

static bool start(struct call *call, struct error *err)
{
    return container_start(&call->runtime, call->operands.items[0], notify_socket_from_environment(), err);
}

const struct verb verb_start = {
    .name = "start",
    TAKES_ID,
    .summary = "run the program of a created container",
    .run = start,
};
