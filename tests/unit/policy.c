#include "tests/unit/unit.h"

static const char *limits_of(const struct profile *profile)
{
    string_list values = {0};

    assert_non_null(profile);
    for (enum limit limit = 0; limit < LIMITS; limit++)
        LIST_PUSH(&arena, values, profile_describe(&arena, profile, limit_key(limit)));
    return strings_join(&arena, values, " ");
}

TEST(the_built_in_profiles_are_as_documented)
{
    assert_string_equal(limits_of(profile_from("{}", "default")),
                        "1 512MiB 128 1024 60s none 10MiB 256MiB 65536");
    assert_string_equal(limits_of(profile_from("{}", "agent")),
                        "2 4GiB 1024 65536 8h none 1GiB 10GiB 1000000");
    assert_int_equal(profile_from("{}", "agent")->root, ROOT_OVERLAY);
    assert_int_equal(profile_from("{}", "default")->out_of_memory, OOM_ENDS_SANDBOX);
    assert_int_equal(profile_from("{}", "agent")->out_of_memory, OOM_ENDS_PROCESS);
    assert_int_equal(profile_from("{}", "gvisor")->backend, BACKEND_GVISOR);
    assert_false(profile_from("{}", "trusted")->enforce);
}

TEST(agent_gvisor_is_the_operators_agent_on_gvisor)
{
    const struct profile *profile = profile_from("{'agent': {'limits': {'cpus': 3}}}", "agent-gvisor");

    assert_int_equal(profile->backend, BACKEND_GVISOR);
    assert_int_equal(profile->root, ROOT_OVERLAY);
    assert_int_equal(profile->limits[LIMIT_CPUS], 3000);
}

static const char *capabilities_of(const char *profiles, const char *name)
{
    return profile_describe(&arena, profile_from(profiles, name), profile_key_find("capabilities"));
}

TEST(agent_and_its_descendants_have_root_inside_unless_capabilities_are_listed)
{
    const char *eight = "CAP_CHOWN CAP_DAC_OVERRIDE CAP_FOWNER CAP_FSETID CAP_KILL CAP_SETGID CAP_SETUID "
                        "CAP_NET_BIND_SERVICE";

    assert_string_equal(capabilities_of("{}", "agent"), eight);
    assert_string_equal(capabilities_of("{}", "agent-gvisor"), eight);
    assert_string_equal(capabilities_of("{'a': {'extends': 'agent'}}", "a"), eight);
    assert_string_equal(capabilities_of("{'a': {}}", "a"), "none");
    assert_string_equal(capabilities_of("{}", "gvisor"), "none");
    assert_string_equal(capabilities_of("{'agent': {'capabilities': []}}", "agent-gvisor"), "none");
    assert_string_equal(capabilities_of("{'default': {'capabilities': ['KILL']}}", "agent"), "CAP_KILL");
}

TEST(objects_merge_and_lists_add)
{
    const char *profiles =
        "{'c': {'extends': 'b', 'limits': {'wallTime': 'none'}, 'mounts': {'mask': ['c']}, 'capabilities': "
        "['KILL']},"
        " 'b': {'limits': {'cpus': 0.5}, 'capabilities': ['CAP_CHOWN']},"
        " 'default': {'limits': {'memory': '1g', 'cpuTime': 9}, 'mounts': {'mask': ['d']}}}";
    const struct profile *c = profile_from(profiles, "c");

    assert_string_equal(limits_of(c), "500m 1GiB 128 1024 none 9s 10MiB 256MiB 65536");
    assert_string_equal(strings_join(&arena, c->mounts_mask, " "),
                        ".env .envrc .netrc _netrc .pgpass .pypirc .git-credentials d c");
    assert_string_equal(profile_describe(&arena, c, profile_key_find("capabilities")), "CAP_KILL");
    assert_false(strings_contain(profile_from(profiles, "b")->mounts_mask, "c"));
    assert_string_equal(limits_of(profile_from(profiles, "agent")),
                        "2 4GiB 1024 65536 8h 9s 1GiB 10GiB 1000000");
}

TEST(a_mistake_in_any_profile_is_an_error_that_says_what_to_do)
{
    static const struct pair cases[] = {
        {"{'a': {\n'limts': {}}}", "policy.json:2: profiles.a.limts: unknown key (did you mean \"limits\"?)"},
        {"{'a': {'memory': '1g'}}", "did you mean \"limits.memory\""},
        {"{'a': {'mounts': {'alow': []}}}", "did you mean \"mounts.allow\""},
        {"{'a': {'limits': {'WallTime': 1}}}", "did you mean \"limits.wallTime\""},
        {"{'a': {'limits.memory': '1g'}}", "nested object"},
        {"{'a': {'root': 'overlay', 'root': 'overlay'}}", "profiles.a.root: repeated key"},
        {"{'a': {'root': 'readonly'}}", "did you mean \"read-only\""},
        {"{'a': {'limits': {'memory': 512}}}", "512B is out of range"},
        {"{'a': {'limits': {'memory': 'lots'}}}", "expected a size such as"},
        {"{'a': {'limits': {'pids': 0}}}", "out of range"},
        {"{'a': {'limits': {'pids': null}}}", "or \"none\""},
        {"{'a': {'limits': []}}", "profiles.a.limits: expected an object"},
        {"{'a': {'capabilities': ['CAP_NET_ADMIN']}}", "could undo the sandbox"},
        {"{'a': {'capabilities': ['CAP_CHOWN,CAP_SYS_ADMIN']}}", "unknown capability"},
        {"{'a': {'mounts': {'writable': ['srv']}}}", "starts with \"/\""},
        {"{'a': {'extends': 'b'}}", "there is no profile \"b\""},
        {"{'a': {'extends': 'b'}, 'b': {'extends': 'a'}}", "in a circle"},
        {"{'default': {'extends': 'agent'}}", "in a circle"},
        {"{'trusted': {'limits': {'pids': 1}}}", "would have no effect"},
        {"{'a/b': {}}", "a profile's name"},
        {"{}, 'audit': {'sync': 1}", "audit.sync: expected true or false"},
        {"{}, 'audit': {'keep': 0}", "a number of files from 1 up"},
        {"{}, 'audit': {'maxBytes': 'big'}", "expected a size"},
        {"{'a': {'onEnd': 'notify'}}", "an absolute path"},
        {"{}, 'audit': {'path': 'log'}", "must be an absolute path"},
        {"{}, 'profile': {}", "did you mean \"profiles\""},
    };

    FOR_EACH_IN_ARRAY (each, cases) {
        assert_null(profile_from(each->key, "default"));
        assert_says(err.message, each->value);
    }
}

TEST(the_version_must_be_there_and_known)
{
    struct policy policy;

    assert_true(policy_parse(
        &arena, "p", json_from("\xef\xbb\xbf// why\r\n{'version': 1 /* and */}\r\n// end"), &policy, &err));
    assert_false(policy_parse(&arena, "p", json_from("{}"), &policy, &err));
    assert_says(err.message, "\"version\" is missing");
    assert_false(policy_parse(&arena, "p", json_from("{'version': 2}"), &policy, &err));
    assert_says(err.message, "reads version 1, not 2");
}

TEST(numbers_may_be_written_as_floats)
{
    assert_string_equal(
        limits_of(
            profile_from("{'a': {'limits': {'cpus': 1.5e0, 'memory': 1.073741824e9, 'pids': 64.0}}}", "a")),
        "1500m 1GiB 64 1024 60s none 10MiB 256MiB 65536");
    assert_null(profile_from("{'a': {'limits': {'pids': 6.45e1}}}", "a"));
}

SUITE(policy, CASE(numbers_may_be_written_as_floats), CASE(the_built_in_profiles_are_as_documented),
      CASE(agent_gvisor_is_the_operators_agent_on_gvisor),
      CASE(agent_and_its_descendants_have_root_inside_unless_capabilities_are_listed),
      CASE(objects_merge_and_lists_add), CASE(a_mistake_in_any_profile_is_an_error_that_says_what_to_do),
      CASE(the_version_must_be_there_and_known));
