/* The operator's profile, with a stand-in for whatever would touch the world outside the stage. */
#include "cmd/check/check.h"

static string_list with(struct arena *arena, string_list list, const char *item)
{
    LIST_DETACH(arena, list);
    LIST_PUSH(arena, list, item);
    return list;
}

static struct profile *copy_profile(struct arena *arena, struct admission *rules)
{
    struct profile *profile = arena_alloc(arena, 1, sizeof *profile);

    *profile = *rules->profile;
    rules->profile = profile;
    return profile;
}

/* A header's value must never get inside, so it is one that the probe looks for. */
static void replace_secrets(const struct check *check, struct profile *profile)
{
    LIST_DETACH(check->arena, profile->secrets);
    FOR_EACH (secret, profile->secrets)
        secret->file = check_path(check, secret->as == SECRET_AS_HEADER ? HIDDEN_FILE : GRANTED_FILE);
}

static void confine_to_stage(const struct check *check, struct admission *rules)
{
    struct profile *profile = copy_profile(check->arena, rules);

    rules->root = check->stage.state;
    rules->policy.audit = (struct audit_settings){.path = check_path(check, "audit.jsonl"),
                                                  .head = check_path(check, "audit.head"),
                                                  .max_bytes = NO_LIMIT};
    replace_secrets(check, profile);
    profile->on_end = NULL;
    if (profile->artifacts.dir)
        profile->artifacts.dir = check_path(check, ARTIFACTS);
    profile->network.resolvers = with(check->arena, (string_list){0}, SERVER_ADDRESS);
    profile->network.proxy = NULL;
}

/* As the flags of `once` would, so that there is a gateway to get past and a trail to follow. Its sandbox
 * must outlast another's start, however slow, and it is the check that ends it. */
static void widen(const struct check *check, struct admission *rules)
{
    struct arena *arena = check->arena;
    struct profile *profile = copy_profile(arena, rules);
    struct network_settings *network = &profile->network;

    if (!profile->enforce)
        return;
    network->allow = with(arena, network->allow, arena_format(arena, ALLOWED_NAME ":%d", WEB_PORT));
    network->allow = with(arena, network->allow, arena_format(arena, ALLOWED_NAME ":%d", TLS_PORT));
    network->private_ranges = with(arena, network->private_ranges, SERVER_ADDRESS);
    profile->limits[LIMIT_WALL_TIME] = NO_LIMIT;
    profile->artifacts = (struct artifact_settings){check_path(check, ARTIFACTS), 1 << 20, 1, NO_LIMIT};
}

void stand_ins_apply(struct check *check, const struct admission *operators)
{
    check->runtime.root = check->stage.state;
    check->rules = *operators;
    confine_to_stage(check, &check->rules);
    check->wider = check->rules;
    widen(check, &check->wider);
}
