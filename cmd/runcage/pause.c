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
    .operands = "ID",
    .summary = "freeze a container's processes; its wall time runs on",
    .least_operands = 1,
    .max_operands = 1,
    .run = pause_container,
};

const struct verb verb_resume = {
    .name = "resume",
    .operands = "ID",
    .summary = "thaw a paused container",
    .least_operands = 1,
    .max_operands = 1,
    .run = resume_container,
};
