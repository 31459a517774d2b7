/* policy.json. */
#include "tests/fuzz/support/fuzz.h"

#include "spec/policy.h"

#include "spec/capabilities.h"
#include <linux/capability.h>

MUTATE_AS_JSON

static struct bytes encode(struct arena *arena, const struct profile *profile)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    profile_encode_members(profile, writer);
    json_close_object(writer);
    return json_end(writer);
}

/* `exec` and `update` are judged by the profile as it was saved. */
static void check_round_trip(struct arena *arena, const struct profile *profile)
{
    const struct bytes written = encode(arena, profile);
    struct profile again = {.name = profile->name};
    const struct json *root = NULL;

    require(json_parse(arena, "written", written, JSON_STRICT, &root, &err));
    require(profile_apply(arena, &again, root, &err));
    require_same(written, encode(arena, &again));
    require(!profile->enforce || memcmp(again.limits, profile->limits, sizeof again.limits) == 0);
}

static void check_profile(struct arena *arena, const struct profile *profile)
{
    require(!(profile->capabilities &
              (CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_NET_ADMIN) | CAPABILITY(CAP_NET_RAW))));
    FOR_EACH (rule, profile->network.allow)
        require(rule_parse(*rule, &(struct network_rule){0}, &err));
    FOR_EACH (secret, profile->secrets)
        require(secret->file && secret->file[0] == '/');
    for (const struct profile_key *key = profile_keys; key->name; key++)
        (void)profile_describe(arena, profile, key);
    (void)profile_network_policy(arena, profile);
    check_round_trip(arena, profile);
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    struct problems problems = {.arena = arena};
    struct policy policy;

    /* What `policy check` passes must start, and its first error must be the one that a start gives. */
    policy_examine(arena, "input", input, &policy, &problems);
    if (!policy_parse(arena, "input", input, &policy, &err)) {
        require(text_starts_with(err.message, "input:"));
        require(problems.messages.count > 0 && text_equal(problems.messages.items[0], err.message));
        return;
    }
    require(problems.messages.count == 0);
    /* To check the built-in profiles would take most of the time, where the input does not touch them. */
    FOR_EACH (profile, policy.profiles)
        if (strstr(input.data, arena_format(arena, "\"%s\"", profile->name))) {
            check_profile(arena, profile);
            (void)policy_warnings(arena, &policy, profile);
        }
}
