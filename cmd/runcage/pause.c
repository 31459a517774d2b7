#include "cmd/runcage/verb.h"

static bool pause_container(struct call *call, struct error *err)
{
    return container_set_paused(&call->runtime, call->operands.items[0], true, err);
}

static bool resume_container(struct call *call, struct error *err)
{
    return container_set_paused(&call->runtime, call->operands.items[0], false, err);
}

const struct verb verb_pause = {
    .name = "pause",
    TAKES_ID,
    .summary = "freeze a container's processes; its wall time runs on",
    .run = pause_container,
};

const struct verb verb_resume = {
    .name = "resume",
    TAKES_ID,
    .summary = "thaw a paused container",
    .run = resume_container,
};
