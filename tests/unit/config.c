#include "tests/unit/unit.h"

#include "spec/template.h"

static struct config config;

static bool parse(const char *process, const char *rest)
{
    const char *text = arena_format(
        &arena,
        "{'ociVersion': '1.3.0', 'root': {'path': 'r'}, 'process': {'args': ['a'], 'cwd': '/' %s} %s}",
        process, rest);

    return config_parse(&arena, "config.json", json_from(text), &config, &err);
}

static bool template_text(bool rootless, uint32_t id, struct bytes *text)
{
    const bool made = config_template(&arena, rootless, id, id, &config, &err);

    *text = config_encode(&arena, &config);
    return made;
}

TEST(a_wrong_value_is_named_by_its_path)
{
    static const char *const cases[][3] = {
        {", 'user': {'uid': -1}", "",
         "process.user.uid: expected a whole number from 0 to 4294967295, found -1"},
        {", 'user': {'gid': 4294967295}", "", "process.user.gid: 4294967295 is not a valid ID"},
        {", 'user': {'uid': 1.5}", "", "process.user.uid: expected a whole number"},
        {", 'terminal': 'yes'", "", "process.terminal: expected true or false, found a string"},
        {", 'env': ['A=1', 'B']", "", "process.env[1]: expected NAME=value"},
        {", 'env': [null]", "", "process.env[0]: expected a string, found null"},
        {", 'rlimits': [{'type': 'RLIMIT_NOFILES', 'hard': 1, 'soft': 1}]", "",
         "did you mean \"RLIMIT_NOFILE\""},
        {", 'rlimits': [{'type': 'RLIMIT_CORE', 'hard': 1, 'soft': 2}]", "",
         "process.rlimits[0]: the soft limit is above"},
        {"", ", 'mounts': [{'type': 'tmpfs'}]", "mounts[0]: \"destination\" is missing"},
        {"", ", 'mounts': [{'destination': '/a', 'options': ['bind']}]",
         "mounts[0]: a bind mount needs a source"},
        {"", ", 'hooks': {'prestart': [{'path': 'a'}]}", "hooks.prestart[0].path: must be an absolute path"},
        {"", ", 'annotations': {'a': 1}", "annotations.a: expected a string"},
        {"", ", 'linux': {'namespaces': [{'type': 'pid'}, {'type': 'pid'}]}",
         "linux.namespaces[1]: the pid namespace is given twice"},
        {"", ", 'linux': {'namespaces': [{'type': 'user'}]}", "needs uidMappings"},
        {"", ", 'linux': {'resources': {'unified': {'../x.y': '1'}}}",
         "linux.resources.unified.../x.y: expected a key"},
        {"",
         ", 'linux': {'seccomp': {'defaultAction': 'SCMP_ACT_ALLOW', 'syscalls': [{'names': ['a'], 'action': "
         "'SCMP_ACT_LOG', "
         "'args': [{'index': 6, 'op': 'SCMP_CMP_EQ'}]}]}}",
         "linux.seccomp.syscalls[0].args[0].index"},
    };

    FOR_EACH_IN_ARRAY (each, cases) {
        assert_false(parse((*each)[0], (*each)[1]));
        assert_says(err.message, (*each)[2]);
    }
}

TEST(null_is_absent_and_a_limit_may_be_the_largest_number)
{
    assert_true(
        parse(", 'env': null, 'rlimits': [{'type': 'RLIMIT_AS', 'hard': 18446744073709551615, 'soft': 0}]",
              ", 'linux': null"));
    assert_true(config.process->rlimits.items[0].hard == UINT64_MAX);
}

TEST(the_last_mount_option_wins)
{
    assert_true(parse("", ", 'mounts': [{'destination': 'a/../b/', 'source': 's', 'options': ['ro,noatime', "
                          "'rbind', 'rw', 'rnosuid', 'strictatime', 'x=\\'a,b\\'']}]"));
    assert_string_equal(config.mounts.items[0].destination, "/b");
    assert_string_equal(
        strings_join(&arena, mount_options_list(&arena, &config.mounts.items[0].options), " "),
        "rbind rw strictatime rnosuid x=\"a,b\"");
}

TEST(a_written_config_reads_back_the_same)
{
    struct bytes text;
    struct config again;

    assert_true(template_text(true, 1000, &text) && config_parse(&arena, "a", text, &config, &err));
    assert_true(config_parse(&arena, "b", json_from(config_text(&config)), &again, &err));
    assert_string_equal(config_text(&again), config_text(&config));
    assert_says(config_text(&again), "{\"containerID\":0,\"hostID\":1000,\"size\":1}");
}

TEST(every_truncation_is_an_error_with_a_place)
{
    struct bytes text;

    assert_true(template_text(false, 0, &text));
    for (size_t length = 0; length + 1 < text.length; length++) {
        OWNED_ARENA round = {0};

        assert_false(config_parse(&round, "config.json",
                                  (struct bytes){arena_strndup(&round, text.data, length), length}, &config,
                                  &err));
        assert_says(err.message, "config.json:");
    }
}

TEST(no_damage_to_a_config_crashes_the_reader_or_enforce)
{
    static const char debris[] = "{}[]\",:0-9enut\\ \xff";
    const struct profile *profile = profile_from("{}", "default");
    struct bytes text;
    struct verdict verdict;
    unsigned parsed = 0;

    assert_true(template_text(true, 0, &text));
    for (int round = 0; round < 3000; round++) {
        OWNED_ARENA own = {0};
        const struct bytes damaged = {arena_strdup(&own, text.data), text.length};

        damaged.data[pick(text.length)] = debris[pick(sizeof debris)];
        if (!config_parse(&own, "config.json", damaged, &config, &err)) {
            assert_says(err.message, "config.json:");
            continue;
        }
        const struct facts facts = plain_facts(&config);
        const struct plan plan = plan_from_config(&config);
        parsed += enforce(&own, AT_CREATE, &plan, profile, &facts, &verdict, &err);
    }
    assert_in_range(parsed, 100, 2900);
}

SUITE(config, CASE(a_wrong_value_is_named_by_its_path),
      CASE(null_is_absent_and_a_limit_may_be_the_largest_number), CASE(the_last_mount_option_wins),
      CASE(a_written_config_reads_back_the_same), CASE(every_truncation_is_an_error_with_a_place),
      CASE(no_damage_to_a_config_crashes_the_reader_or_enforce));
