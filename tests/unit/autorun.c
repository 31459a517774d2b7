/* The table of what a host would run unasked. */
#include "tests/unit/unit.h"

#include "spec/autorun.h"

#define COMMIT "0123456789abcdef0123456789abcdef01234567\n"

/* As a caller does it: each name after `chosen` is judged, and all but the last are directories. */
static bool is_withheld(const char *chosen, const char *named, const char *opening)
{
    const char *path = arena_format(&arena, "%s/%s", chosen, named);

    for (const char *slash = path + strlen(chosen); (slash = strchr(slash + 1, '/'));)
        if (autorun_reason(arena_strndup(&arena, path, (size_t)(slash - path)), NULL))
            return true;
    return autorun_reason(path, opening) != NULL;
}

TEST(what_starts_programs_is_withheld_at_any_depth)
{
    static const char *const paths[] = {".git",
                                        ".git/config",
                                        ".git/hooks/pre-commit",
                                        ".git/commondir",
                                        ".git/modules/m/config",
                                        ".git/info/attributes",
                                        ".git/logs/objects/x",
                                        ".git/refs/remotes/o/commondir",
                                        "bare.git/config",
                                        ".envrc",
                                        ".vscode/tasks.json",
                                        ".claude/settings.json",
                                        ".mcp.json",
                                        ".bashrc",
                                        ".ssh/config",
                                        ".config/autostart/a.desktop",
                                        ".local/bin/ls",
                                        ".hg/hgrc",
                                        ".runcage-marks/1-0"};

    FOR_EACH_IN_ARRAY (path, paths)
        if (!is_withheld("/out", *path, "") ||
            !is_withheld("/out", arena_format(&arena, "a/b/%s", *path), ""))
            fail_msg("%s was let through", *path);
}

TEST(no_spelling_that_a_file_system_takes_for_the_same_gets_through)
{
    static const char *const paths[] = {".GIT/Config",       ".git./config",    ".git . /config",
                                        ".g\u200cit/config", ".ENVRC",          ".envrc.",
                                        ".\u017fsh/config",  ".\u00dfh/config", ".pro\ufb01le",
                                        ".\u212ashrc",       ".mcp.json\ufeff"};

    FOR_EACH_IN_ARRAY (path, paths)
        if (!is_withheld("/out", *path, ""))
            fail_msg("%s was let through", *path);
}

TEST(ordinary_files_and_a_repositorys_history_are_let_through)
{
    static const char *const paths[] = {".gitignore",
                                        ".env",
                                        ".coverage",
                                        ".github/workflows/ci.yml",
                                        ".config/app/settings",
                                        "bin/tool",
                                        "config",
                                        "profile",
                                        "notes.git",
                                        "envrc",
                                        "\u7d50\u679c.profile",
                                        "...",
                                        ".git/objects/ab/cd",
                                        ".git/refs/heads/main",
                                        ".git/packed-refs",
                                        ".git/index",
                                        "bare.git/refs/tags/v1"};

    FOR_EACH_IN_ARRAY (path, paths)
        if (is_withheld("/home/user/out", *path, ""))
            fail_msg("%s was withheld", *path);
}

TEST(a_head_is_withheld_only_where_it_would_make_a_repository)
{
    assert_true(is_withheld("/out", "plain/HEAD", "ref: refs/heads/main\n"));
    assert_true(is_withheld("/out", "plain/head", COMMIT));
    assert_false(is_withheld("/out", "plain/HEAD", "the first ten rows"));
    assert_false(is_withheld("/out", ".git/HEAD", "ref: refs/heads/main\n"));
    assert_false(is_withheld("/out", ".git/logs/HEAD", COMMIT));
    assert_false(is_withheld("/out", ".git/refs/remotes/origin/HEAD", "ref: refs/remotes/origin/main\n"));
}

TEST(the_directory_that_the_user_chose_is_context_and_is_not_itself_judged)
{
    assert_true(is_withheld("/home/user", ".any", ""));
    assert_true(is_withheld("/root", "bin/ls", ""));
    assert_true(is_withheld("/srv/user/.config", "systemd/user/a.service", ""));
    assert_true(is_withheld("/repo/.git", "config", ""));
    assert_true(is_withheld("/repo/.claude/worktrees/a", ".claude/settings.json", ""));
    assert_false(is_withheld("/repo/.claude/worktrees/a", "result", ""));
    assert_false(is_withheld("/home/user/.results", ".any", ""));
}

TEST(a_link_may_not_stand_for_a_directory_on_the_way_to_what_is_withheld)
{
    static const char *const withheld[] = {"/p/.vscode", "/p/.GIT",         "/p/.config", "/p/.config/git",
                                           "/p/.github", "/p/.git/objects", "/p/HEAD",    "/p/.envrc"};

    FOR_EACH_IN_ARRAY (path, withheld)
        assert_non_null(autorun_link_reason(*path));
    assert_null(autorun_link_reason("/p/node_modules/.bin/tool"));
    assert_null(autorun_link_reason("/p/config"));
}

SUITE(autorun, CASE(a_link_may_not_stand_for_a_directory_on_the_way_to_what_is_withheld),
      CASE(what_starts_programs_is_withheld_at_any_depth),
      CASE(no_spelling_that_a_file_system_takes_for_the_same_gets_through),
      CASE(ordinary_files_and_a_repositorys_history_are_let_through),
      CASE(a_head_is_withheld_only_where_it_would_make_a_repository),
      CASE(the_directory_that_the_user_chose_is_context_and_is_not_itself_judged));
