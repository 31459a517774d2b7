#include "cmd/runcage/verb.h"

#include "cmd/runcage/sandbox/client.h"

/* A lasting sandbox's warden has clocks to stop, so it is asked to do the freezing. */
static bool set_paused(struct call *call, bool paused, struct error *err)
{
    const char *id = call->operands.items[0];
    struct session_record record;
    struct session_end end;

    if (!lasting_read(call->arena, &call->runtime, id, &record, err))
        return container_set_paused(&call->runtime, id, paused, err);
    if (!paused && !record.paused)
        return fail(err, "container not paused");
    return client_call(call, id, &(struct session_request){.ask = paused ? ASK_PAUSE : ASK_RESUME}, NULL,
                       &end, err);
}

static bool pause_container(struct call *call, struct error *err)
{
    return set_paused(call, true, err);
}

static bool resume_container(struct call *call, struct error *err)
{
    return set_paused(call, false, err);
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
