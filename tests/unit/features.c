/* Engines choose what to send by `runcage features`, so all that it lists must be understood. */
#include "tests/unit/unit.h"

#include "spec/features.h"

static const struct json *first_listed(const char *path)
{
    const struct json *value = NULL;
    char *rest = arena_strdup(&arena, path);

    assert_true(json_parse(&arena, "features", features_encode(&arena, (string_list){0}, "1"), JSON_STRICT,
                           &value, &err));
    while (rest)
        value = json_member(value, strsep(&rest, "."));
    assert_true(value && value->first);
    return value->first;
}

/* `members` has a "@" where the word goes. */
static bool is_understood(const char *members, const char *word)
{
    const int before = (int)strcspn(members, "@");
    const char *text = arena_format(
        &arena,
        "{'ociVersion': '1.0.0', 'root': {'path': 'r'}, 'process': {'args': ['a'], 'cwd': '/'}, %.*s%s%s}",
        before, members, word, members + before + 1);
    struct config config;

    return config_parse(&arena, "config.json", json_from(text), &config, &err) &&
           config.unsupported.count == 0;
}

TEST(every_listed_word_is_understood_in_a_config)
{
    static const struct pair lists[] = {
        {"hooks", "'hooks': {'@': [{'path': '/h'}]}"},
        {"linux.namespaces", "'linux': {'namespaces': [{'type': '@', 'path': '/n'}]}"},
        {"linux.seccomp.actions", "'linux': {'seccomp': {'defaultAction': '@'}}"},
        {"linux.seccomp.knownFlags",
         "'linux': {'seccomp': {'defaultAction': 'SCMP_ACT_LOG', 'flags': ['@']}}"},
        {"linux.memoryPolicy.modes", "'linux': {'memoryPolicy': {'mode': '@'}}"},
    };

    FOR_EACH_IN_ARRAY (list, lists) {
        for (const struct json *word = first_listed(list->key); word; word = word->next)
            if (!is_understood(list->value, word->text))
                fail_msg("%s lists %s", list->key, word->text);
        assert_false(is_understood(list->value, "unlisted"));
    }
    for (const struct json *name = first_listed("linux.capabilities"); name; name = name->next)
        assert_true(capability_from_name(name->text) >= 0);
}

TEST(no_listed_mount_option_goes_to_the_file_system_unless_every_one_takes_it)
{
    for (const struct json *option = first_listed("mountOptions"); option; option = option->next) {
        struct mount_options options = {0};

        mount_options_add(&arena, &options, option->text);
        assert_int_equal(options.data.count, strstr(" async sync dirsync lazytime nolazytime mand nomand ",
                                                    arena_format(&arena, " %s ", option->text)) != NULL);
    }
}

SUITE(features, CASE(every_listed_word_is_understood_in_a_config),
      CASE(no_listed_mount_option_goes_to_the_file_system_unless_every_one_takes_it));
