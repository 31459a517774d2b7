#include "cmd/runcage/verb.h"

#include "libcontainer-c/session/check_settings.h"

struct check_flags {
    bool json;
};

static bool check(struct call *call, struct error *err)
{
    const struct check_flags *flags = call->flags;
    struct check_settings settings = {call->runtime, call->log, flags->json};

    return handover_become(call->arena, "runcage-check", &check_settings_schema, &settings, err);
}

#define THIS struct check_flags
static const struct flag flags[] = {
    FLAG(THIS, "json", NULL, NULL, "print one object", json),
    {0},
};

const struct verb verb_check = {
    .name = "check",
    .operands = "",
    .summary = "examine this host, and probe real sandboxes to see what a profile holds",
    .flags = flags,
    .flags_size = sizeof(THIS),
    .takes_global_flags = true,
    .run = check,
};
