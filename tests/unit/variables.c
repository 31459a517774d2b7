/* Which variables pass, and what the caller is told of the others. */
#include "tests/unit/unit.h"

static struct plan plan_with(const char *profile_members, const char *variables)
{
    const char *text = arena_format(
        &arena,
        "{'ociVersion': '1.3.0', 'root': {'path': 'r'}, 'process': {'args': ['a'], 'cwd': '/', 'env': [%s]}, "
        "'mounts': [{'destination': '/data/in', 'type': 'tmpfs'}], 'linux': {'namespaces': [{'type': 'ipc'}, "
        "{'type': 'uts'}, {'type': 'pid'}, {'type': 'network'}, {'type': 'mount'}]}}",
        variables);
    const struct profile *profile = profile_from(arena_format(&arena, "{'p': {%s}}", profile_members), "p");
    struct config config;
    struct verdict verdict;

    assert_true(config_parse(&arena, "config.json", json_from(text), &config, &err));

    struct facts facts = plain_facts(&config);
    const struct plan asked = plan_from_config(&config);
    LIST_PUSH(&arena, facts.root.entries, "usr");
    assert_true(enforce(&arena, AT_CREATE, &asked, profile, &facts, &verdict, &err));
    return verdict.plan;
}

static bool passes(const char *profile_members, const char *variable)
{
    return strings_contain(
        plan_with(profile_members, arena_format(&arena, "'%s'", variable)).process.config.env, variable);
}

TEST(a_plain_value_passes_under_a_harmless_name_unless_the_profile_says_no)
{
    static const char *const plain[] = {
        "A=",
        "A=True",
        "A=off",
        "PORT=3000",
        "A=99999",
        "A=-1",
        "A=0.25",
        "A=/",
        "A=/usr",
        "A=/usr/lib/@scope/x",
        "A=/tmp/new",
        "A=/data/other",
        "A=/usr/a:/workspace/b:",
        "A=http://db",
        "A=redis://10.0.0.1:6379/",
        "A=http://[::1]:80",
        "MAX_TOKENS=4096",
        "TOKENIZERS_PARALLELISM=false",
        "SPIN_COUNT=3",
        "BOOK_AUTHOR_EMAIL=",
        "GOPROXY=off",
        "GPG_KEY=0123456789ABCDEF0123456789ABCDEF01234567",
    };

    FOR_EACH_IN_ARRAY (variable, plain)
        if (!passes("", *variable) || passes("'env': {'plainValues': false}", *variable))
            fail_msg("%s", *variable);
}

TEST(free_text_and_what_a_name_marks_as_secret_pass_only_if_the_name_is_allowed)
{
    static const char *const others[] = {
        "A=word",
        "A=123456",
        "A=1234.56",
        "A=1.2.3",
        "A=-",
        "A= 1",
        "A=true!",
        "A=usr/bin",
        "A=/Zm9v/YmFy",
        "A=/us",
        "A=//usr",
        "A=/usr/bin/db -pmade-up",
        "A=/usr/x?sig=1",
        "A=/usr:made-up",
        "A=/usr:/nosuch",
        "A=https://h/path",
        "A=https://h?q",
        "A=https://user@h",
        "A=https://h:123456",
        "A=https://h:",
        "A=https://",
        "A=://h",
        "A=http://[::1",
        "DB_PASSWORD=1234",
        "PIN=1234",
        "dbPin=1234",
        "pgpassword=",
        "API_KEY=1",
        "SSHPASS=1",
        "AUTHTOKEN=1",
        "SECRET_URL=https://h",
        "ACCESS_CODE=1234",
        "http_proxy=http://proxy:3128",
        "HTTPS_PROXY=http://proxy",
        "no_proxy=",
        "GPG_KEY=bWFkZS11cA",
    };

    FOR_EACH_IN_ARRAY (variable, others)
        if (passes("", *variable) || !passes("'env': {'allow': ['*']}", *variable))
            fail_msg("%s", *variable);
    assert_false(passes("", "RUNCAGE_EXECUTION=1"));
    assert_false(passes("", "A=/tmp/ghp_00000000000000000000"));
}

static const char *notices_of(const char *variables)
{
    return strings_join(&arena, plan_with("", variables).process.notices, "|");
}

TEST(what_common_images_and_engines_set_causes_no_notice)
{
    assert_string_equal(
        notices_of(
            "'PYTHON_VERSION=3.12.1', 'PYTHON_SHA256=0a1b', 'YARN_VERSION=1.22', 'GOLANG_VERSION=1.22.0', "
            "'RUSTUP_HOME=/opt/rustup', 'JAVA_VERSION=jdk-21+35', 'RUBY_DOWNLOAD_URL=https://h/ruby.tar.xz', "
            "'BUNDLE_SILENCE_ROOT_WARNING=1', 'PKG_RELEASE=1~bookworm', 'DYNPKG_RELEASE=1~bookworm', "
            "'PG_MAJOR=16', 'GIT_AUTHOR_NAME=A B', 'GIT_COMMITTER_EMAIL=a@example.test', "
            "'PGDATA=/var/lib/postgresql/data', 'CONDA_DEFAULT_ENV=base', 'NVIDIA_REQUIRE_CUDA=cuda>=12.4', "
            "'NV_LIBNCCL_PACKAGE_NAME=libnccl2', 'DEBIAN_FRONTEND=noninteractive'"),
        "");
    assert_string_equal(
        notices_of("'KUBERNETES_SERVICE_HOST=10.0.0.1', 'KUBERNETES_PORT_443_TCP_PROTO=tcp', "
                   "'AUTH_SERVICE_PORT=80', 'AUTH_PORT=tcp://10.0.0.2:80', 'AUTH_PORT_80_TCP_ADDR=10.0.0.2', "
                   "'DB_SERVICE_HOST=db.example'"),
        "withheld the variable DB_SERVICE_HOST (env.allow)");
    assert_string_equal(notices_of("'container=podman', 'http_proxy=http://p'"), "");
    assert_string_equal(notices_of("'A=b', 'http_proxy=http://p'"),
                        "withheld the variables A, http_proxy (env.allow)");
}

SUITE(variables, CASE(a_plain_value_passes_under_a_harmless_name_unless_the_profile_says_no),
      CASE(free_text_and_what_a_name_marks_as_secret_pass_only_if_the_name_is_allowed),
      CASE(what_common_images_and_engines_set_causes_no_notice));
