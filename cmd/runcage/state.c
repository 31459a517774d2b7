#include "cmd/runcage/verb.h"

#include <stdio.h>

static bool show_state(struct call *call, struct error *err)
{
    struct json_writer *writer = json_begin(call->arena, JSON_INDENTED);
    struct state state;

    if (!container_state(call->arena, &call->runtime, call->operands.items[0], &state, err))
        return false;
    state_encode(&state, writer);
    printf("%s", json_end(writer).data);
    return true;
}

const struct verb verb_state = {
    .name = "state",
    TAKES_ID,
    .summary = "print a container's state as JSON",
    .run = show_state,
};
