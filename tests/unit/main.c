#include "tests/unit/unit.h"

#include "base/path.h"

#include <stdlib.h>
#include <sys/stat.h>

struct arena arena;
struct error err;

static uint64_t random_state = 20240229;

int free_arena(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

uint64_t pick(uint64_t bound)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (random_state >> 33) % bound;
}

struct bytes json_from(const char *text)
{
    char *copy = arena_strdup(&arena, text);

    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return (struct bytes){copy, strlen(copy)};
}

const struct profile *profile_from(const char *profiles, const char *name)
{
    struct policy policy;

    if (!policy_parse(&arena, "policy.json",
                      json_from(arena_format(&arena, "{'version': 1, 'profiles': %s}", profiles)), &policy,
                      &err))
        return NULL;
    return policy_profile(&policy, name, &err);
}

const char *config_text(const struct config *config)
{
    struct json_writer *writer = json_begin(&arena, JSON_ONE_LINE);

    schema_encode(&config_schema, config, NULL, writer);
    return json_end(writer).data;
}

const char *plan_text(const struct plan *plan)
{
    const struct config config = plan_to_config(&arena, plan);

    return config_text(&config);
}

struct facts plain_facts(struct config *config)
{
    struct facts facts = {.home = "/root"};

    LIST_PUSH(&arena, facts.root.self.names, "/srv/bundle/rootfs");
    FOR_EACH_IN_ARRAY (limit, facts.hard_limits)
        *limit = 1 << 30;
    FOR_EACH (mount, config->mounts) {
        struct source_facts source = {.self = {.type = S_IFDIR, .fs_type = "ext4"}};

        mount->fact = facts.sources.count;
        LIST_PUSH(&arena, source.self.names, path_clean(&arena, mount->source ? mount->source : ""));
        LIST_PUSH(&arena, facts.sources, source);
    }
    return facts;
}

extern const struct suite base_suite, json_suite, config_suite, policy_suite, enforce_suite, property_suite,
    network_suite, egress_suite, inspection_suite, rules_suite, features_suite, autorun_suite, masks_suite,
    variables_suite, queue_suite, endings_suite, lifecycle_suite, link_suite, baseline_suite, session_suite;

int main(void)
{
    const struct suite *const suites[] = {
        &base_suite,     &json_suite,      &config_suite, &policy_suite,     &enforce_suite,
        &property_suite, &network_suite,   &egress_suite, &inspection_suite, &rules_suite,
        &features_suite, &autorun_suite,   &masks_suite,  &variables_suite,  &queue_suite,
        &endings_suite,  &lifecycle_suite, &link_suite,   &baseline_suite,   &session_suite};
    const char *seed = getenv("RUNCAGE_TEST_SEED");
    OWNED_ARENA lasting = {0};
    LIST(struct CMUnitTest) tests = {0};

    if (seed && !number_parse_u64(seed, &random_state))
        return 2;
    FOR_EACH_IN_ARRAY (suite, suites)
        for (size_t i = 0; i < (*suite)->count; i++)
            LIST_PUSH(&lasting, tests, (*suite)->tests[i]);
    return _cmocka_run_group_tests("unit", tests.items, tests.count, NULL, NULL) != 0;
}
