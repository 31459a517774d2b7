/* Derives the check's profiles from the operator's, with a substitute for whatever would touch the world
 * outside the stage. */
#include "cmd/check/check.h"

static string_list with(struct arena *arena, string_list list, const char *item)
{
    LIST_DETACH(arena, list);
    LIST_PUSH(arena, list, item);
    return list;
}

static void confine_to_stage(const struct check *check, struct admission *rules)
{
    struct profile *profile = admission_edit_profile(rules);

    rules->root = check->stage.state;
    rules->policy.audit = (struct audit_settings){.path = check_path(check, "audit.jsonl"),
                                                  .head = check_path(check, "audit.head"),
                                                  .max_bytes = NO_LIMIT};

    /* A header's value must never get into a sandbox, so it gets the text that the probe looks for. */
    LIST_DETACH(check->arena, profile->secrets);
    FOR_EACH (secret, profile->secrets)
        secret->file = check_path(check, secret->as == SECRET_AS_HEADER ? HIDDEN_FILE : GRANTED_FILE);
    profile->on_end = NULL;
    if (profile->artifacts.dir)
        profile->artifacts.dir = check_path(check, ARTIFACTS);
    profile->network.resolvers = with(check->arena, (string_list){0}, SERVER_ADDRESS);
    profile->network.proxy = NULL;
}

/* Allows one name and keeps artifacts, so that there is a gateway to test and a full receipt to verify. The
 * wall time is lifted, because this sandbox must outlast another's start, however slow that is. The check
 * itself ends it. */
static void widen(const struct check *check, struct admission *rules)
{
    struct arena *arena = check->arena;
    struct profile *profile = admission_edit_profile(rules);
    struct network_settings *network = &profile->network;

    if (!profile->enforce)
        return;
    network->allow = with(arena, network->allow, arena_format(arena, ALLOWED_NAME ":%d", WEB_PORT));
    network->allow = with(arena, network->allow, arena_format(arena, ALLOWED_NAME ":%d", TLS_PORT));
    network->private_ranges = with(arena, network->private_ranges, SERVER_ADDRESS);
    profile->limits[LIMIT_WALL_TIME] = NO_LIMIT;
    profile->artifacts = (struct artifact_settings){check_path(check, ARTIFACTS), 1 << 20, 1, NO_LIMIT};
}

void test_profiles_derive(struct check *check, const struct admission *operators)
{
    check->runtime.root = check->stage.state;
    check->rules = *operators;
    confine_to_stage(check, &check->rules);
    check->wider = check->rules;
    widen(check, &check->wider);
}
