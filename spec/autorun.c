/* The table of file names that hosts act on automatically, and matching that survives case-insensitive file
 * systems. */
#include "spec/autorun.h"

#include "base/arena.h"
#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

enum { COMMIT_ID_DIGITS = 40 };

#define MISLEADS_GIT "it would lead git to settings that start programs"
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Patterns are in lower case, and match the last components of a path. "~" stands for any home directory. The
 * first row that matches decides, and a row without a reason allows the file. */
static const struct row {
    const char *reason;
    enum { ANYTHING, FILES, GIT_HEADS } applies_to;
    const char *const *patterns;
} table[] = {
    {NULL, ANYTHING,
     NAMES("*.git/objects", "*.git/refs", "*.git/packed-refs", "*.git/logs", "*.git/head", "*.git/index",
           "*.git/logs/head", "*.git/refs/remotes/*/head", "*.git/logs/refs/remotes/*/head")},
    {"of a git directory, only objects, refs, logs, HEAD and the index leave a sandbox", ANYTHING,
     NAMES("*.git/*", "*.git/hooks/*")},

    /* Git treats a directory of any name as a repository, and obeys its `config`, if a .git file points there
     * or if it holds a HEAD and objects. The first row of the table allows a HEAD under logs and
     * refs/remotes, so the third of these rows keeps an `objects` or `commondir` from joining it. */
    {MISLEADS_GIT, FILES, NAMES(".git")},
    {MISLEADS_GIT, GIT_HEADS, NAMES("head")},
    {MISLEADS_GIT, ANYTHING,
     NAMES("*.git/logs/objects", "*.git/logs/commondir", "refs/remotes/*/objects",
           "refs/remotes/*/commondir")},

    {"version control would run what it says", ANYTHING,
     NAMES(".gitconfig", ".config/git/*", ".githooks/*", ".husky/*", ".pre-commit-config.yaml",
           "lefthook.yml", ".lefthook.yml", "lefthook-local.yml", ".hgrc", ".hg/hgrc", ".sl/config",
           ".jj/repo/config.toml")},
    {"a shell would run it", ANYTHING,
     NAMES(".envrc", ".direnv/*", ".direnvrc", ".config/direnv/*", ".autoenv", ".autoenv.zsh", "mise.toml",
           ".mise.toml", "mise.local.toml", ".mise.local.toml", ".rvmrc", ".profile", ".bashrc",
           ".bashrc.d/*", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".bash_completion",
           ".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout", ".kshrc", ".mkshrc", ".cshrc", ".tcshrc",
           ".login", ".logout", ".config/fish/*", ".inputrc", ".tmux.conf", ".screenrc")},
    {"it would decide who can log in, or what runs then", ANYTHING,
     NAMES(".ssh/*", ".rhosts", ".shosts", ".k5login", ".forward", ".pam_environment", ".xinitrc",
           ".xprofile", ".xsession", ".xsessionrc", ".config/autostart/*", ".config/systemd/*",
           ".config/environment.d/*", ".local/share/systemd/*", ".local/bin")},
    {"an editor would start the programs that it names", ANYTHING,
     NAMES(".vscode/*", "*.code-workspace", ".devcontainer/*", ".devcontainer.json", ".idea/*", ".zed/*",
           ".helix/*", ".vimrc", ".gvimrc", ".exrc", ".lvimrc", ".nvimrc", ".nvim.lua", ".lazy.lua", ".vim/*",
           ".config/nvim/*", ".emacs", ".emacs.d/*", ".dir-locals.el", ".dir-locals-2.el")},
    {"an agent would start the programs that it names", ANYTHING,
     NAMES(".claude/*", ".claude.json", ".mcp.json", ".cursor/*", ".codex/*", ".gemini/*", ".windsurf/*",
           ".continue/*", ".roo/*", ".kiro/*", ".amazonq/*", ".opencode/*", "opencode.json", "opencode.jsonc",
           ".aider.conf.yml", ".github/hooks/*")},
    {"a tool that is started beside it would run it", ANYTHING,
     NAMES(".gdbinit", ".lldbinit", ".pdbrc", ".rprofile", ".irbrc", ".pryrc", ".ghci", ".iex.exs",
           ".ipython/*", ".jupyter/*", ".cargo/config", ".cargo/config.toml", ".yarnrc", ".yarnrc.yml",
           ".pnpmfile.cjs", "sitecustomize.py", "usercustomize.py")},

    /* No list could name every program that reads settings from a home directory, so all its dot files are
     * refused. A login shell puts ~/bin first in PATH. */
    {"in a home folder, programs would act on it unasked", ANYTHING,
     NAMES("~/.*", "~/.config/*", "~/.local/*", "~/bin")},

    /* runcage marks its artifacts with such files. A forged one could make a user's own file pass for an
     * earlier artifact. */
    {"runcage keeps that name for itself", ANYTHING, NAMES(".runcage-*")},
};

static const char *const homes[] = {"/root", "/home/*", "/var/home/*"};

/* Characters that a case-insensitive file system treats as ASCII letters, or ignores. Each row is a range of
 * UTF-8 sequences of equal length. */
static const struct {
    const char *first, *last, *as;
} lookalikes[] = {
    {"\u00df", "\u00df", "ss"},
    {"\u1e9e", "\u1e9e", "ss"},
    {"\u017f", "\u017f", "s"},
    {"\u0131", "\u0131", "i"},
    {"\u212a", "\u212a", "k"},
    {"\ufb00", "\ufb00", "ff"},
    {"\ufb01", "\ufb01", "fi"},
    {"\ufb02", "\ufb02", "fl"},
    {"\ufb05", "\ufb06", "st"},
    {"\u00ad", "\u00ad", ""},
    {"\u034f", "\u034f", ""},
    {"\u200b", "\u200f", ""},
    /* NOLINTNEXTLINE(misc-misleading-bidirectional): U+202A to U+202E, which are escaped here */
    {"\xe2\x80\xaa", "\xe2\x80\xae", ""},
    {"\u2060", "\u206f", ""},
    {"\ufe00", "\ufe0f", ""},
    {"\ufeff", "\ufeff", ""},
};

/* Appends the folded form of the character at `*text`, and steps past it. The folded form is never longer
 * than the character. */
static char *fold_character(char *end, const char **text)
{
    FOR_EACH_IN_ARRAY (known, lookalikes) {
        const size_t length = strlen(known->first);

        if (strncmp(*text, known->first, length) >= 0 && strncmp(*text, known->last, length) <= 0 &&
            strnlen(*text, length) == length) {
            *text += length;
            return stpcpy(end, known->as);
        }
    }
    *end = (char)tolower((unsigned char)*(*text)++);
    return end + 1;
}

/* Reduces a path to one spelling for all those that some file system treats as the same. FAT and Windows
 * shares also drop dots and spaces from the end of a name. */
static const char *fold(struct arena *arena, const char *path)
{
    char *folded = arena_alloc(arena, strlen(path) + 1, 1);
    char *end = folded;

    while (*path) {
        end = fold_character(end, &path);
        while ((!*path || *path == '/') && end > folded && (end[-1] == '.' || end[-1] == ' '))
            end--;
    }
    *end = '\0';
    return folded;
}

static bool matches(struct arena *arena, const char *pattern, const char *path)
{
    if (pattern[0] == '~') {
        FOR_EACH_IN_ARRAY (home, homes)
            if (fnmatch(arena_format(arena, "%s%s", *home, pattern + 1), path, FNM_PATHNAME) == 0)
                return true;
        return false;
    }

    /* Take as many components from the end of the path as the pattern has. */
    const char *slash = strrchr(path, '/');
    for (const char *rest = strchr(pattern, '/'); rest && slash; rest = strchr(rest + 1, '/'))
        slash = memrchr(path, '/', (size_t)(slash - path));
    return slash && fnmatch(pattern, slash + 1, FNM_PATHNAME) == 0;
}

static bool applies(const struct row *row, const char *opening)
{
    if (row->applies_to == GIT_HEADS)
        return opening && (text_starts_with(opening, "ref:") ||
                           strspn(opening, "0123456789abcdefABCDEF") >= COMMIT_ID_DIGITS);
    return row->applies_to == ANYTHING || opening;
}

const char *autorun_reason(const char *path, const char *opening)
{
    OWNED_ARENA arena = {0};
    const char *folded = fold(&arena, path);

    FOR_EACH_IN_ARRAY (row, table)
        for (const char *const *pattern = row->patterns; *pattern && applies(row, opening); pattern++)
            if (matches(&arena, *pattern, folded))
                return row->reason;
    return NULL;
}

/* A link gives what it leads to a second name, so it may stand neither for a pattern's file nor for any
 * directory on the way to that. */
const char *autorun_link_reason(const char *path)
{
    OWNED_ARENA arena = {0};
    const char *folded = fold(&arena, path);

    FOR_EACH_IN_ARRAY (row, table)
        for (const char *const *pattern = row->patterns; *pattern && row->reason; pattern++)
            for (const char *start = *pattern; !text_equal(start, "."); start = path_parent(&arena, start))
                if (matches(&arena, start, folded))
                    return row->reason;
    return NULL;
}

mode_t autorun_safe_mode(mode_t mode)
{
    const mode_t widest = S_ISDIR(mode) || mode & (S_IXUSR | S_IXGRP | S_IXOTH) ? 0755 : 0644;
    const mode_t to_read = S_ISDIR(mode) ? 05 : 04;
    const mode_t for_group = (mode >> 3 & to_read) == to_read ? S_IRWXG : 0;
    const mode_t for_others = (mode & to_read) == to_read ? S_IRWXO : 0;

    return widest & (S_IRWXU | for_group | for_others);
}
