#include "cmd/runcage/verb.h"

#include "base/text.h"
#include "libcontainer-c/check_settings.h"

struct check_flags {
    string_list profiles; /* a list, because a plain flag that is empty counts as absent */
    bool json;
};

static bool check(struct call *call, struct error *err)
{
    const struct check_flags *flags = call->flags;
    struct check_settings settings = {call->runtime, call->log, flags->json};

    FOR_EACH (name, flags->profiles) {
        if (**name == '\0')
            return fail(err, "--profile: the name is empty");
        if (settings.runtime.profile && !text_equal(settings.runtime.profile, *name))
            return fail(err, "two profiles are named: %s and %s", settings.runtime.profile, *name);
        settings.runtime.profile = *name;
    }
    return handover_become(call->arena, "runcage-check", &check_settings_shape, &settings, err);
}

#define THIS struct check_flags
static const struct flag flags[] = {
    REPEATED_FLAG(THIS, "profile", NULL, "NAME", "the profile to check; it may also stand before the verb",
                  profiles),
    FLAG(THIS, "json", NULL, NULL, "print one object", json),
    {0},
};

const struct verb verb_check = {
    .name = "check",
    .operands = "",
    .summary = "examine this host, and probe real sandboxes to see what a profile holds",
    .flags = flags,
    .flags_size = sizeof(THIS),
    .run = check,
};
