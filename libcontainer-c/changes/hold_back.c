/* Decides which changes an apply keeps from the host. */
#include "libcontainer-c/changes/internal.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/rootfs.h"
#include "libcontainer-c/warden/redactor.h"
#include "spec/autorun.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define HELD_BACK "held back"

/* Git writes these in the course of any work, and nothing is lost without them. */
static const char *const git_notes[] = {"COMMIT_EDITMSG", "ORIG_HEAD",      "FETCH_HEAD",
                                        "AUTO_MERGE",     "description",    "info/refs",
                                        "info/exclude",   "hooks/*.sample", "logs/*"};

/* What is known of a change's new content. */
struct content {
    char opening[AUTORUN_OPENING_BYTES + 1];
    bool has_secret;
};

/* A file that was only moved is the host's own, and is not searched. */
static bool examine(struct survey *survey, struct change *change, struct content *content, struct error *err)
{
    const granted_list secrets = survey->review->secrets;
    struct version *after = &change->after;
    OWNED_ARENA arena = {0};
    struct bytes target;

    if (S_ISLNK(after->mode)) {
        if (!version_load(&arena, survey, after, &target, err))
            return false;
        content->has_secret = holds_secret(secrets, target.data, target.length);
    } else if (S_ISREG(after->mode) && after->entry) {
        (void)!baseline_read(survey->baseline, &survey->host, after->entry, content->opening,
                             AUTORUN_OPENING_BYTES, 0);
    } else if (S_ISREG(after->mode)) {
        OWNED_FD file = rootfs_open_plainly(after->root, after->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);

        if (file < 0 || pread(file, content->opening, AUTORUN_OPENING_BYTES, 0) < 0 ||
            !file_find_secret(secrets, file, &content->has_secret))
            return fail_errno(err, "it cannot be read");
    }
    content->has_secret |= after->mode && holds_secret(secrets, change->path, strlen(change->path));
    return true;
}

/* To remove such a file counts too, since it may be what forbids something. A linked worktree's two git
 * directories are judged as if each were the project's ".git". */
static const char *autorun_verdict(const struct survey *survey, const struct change *change,
                                   const char *opening)
{
    OWNED_ARENA arena = {0};
    const struct host_place place = host_place_of(survey->baseline, change->path);
    const char *top = baseline_source_path(survey->baseline, SOURCE_PROJECT);
    const char *inside =
        place.source == SOURCE_PROJECT ? change->path : path_below(&arena, ".git", place.path);
    const char *path = path_clean(&arena, path_resolve(&arena, top, inside));
    const bool is_file = version_has_content(&change->before) || version_has_content(&change->after);
    const char *reason = S_ISLNK(change->after.mode) ? autorun_link_reason(path) : NULL;

    if (!reason)
        reason = autorun_reason(path, is_file ? opening : NULL);
    while (!reason && strlen(path = path_parent(&arena, path)) > strlen(top))
        reason = autorun_reason(path, NULL);
    return reason;
}

/* No patch shows what happens in a git directory, so history can only be added to. */
static const char *git_verdict(const struct survey *survey, const struct change *change, const char *part)
{
    OWNED_ARENA arena = {0};
    const char *directory = arena_strndup(&arena, change->path, (size_t)(part - change->path));
    const struct change *head =
        changes_find(survey->changes, arena_format(&arena, "%s%sHEAD", directory, *part ? "" : "/"));

    if (S_ISLNK(change->after.mode))
        return "git would write through a symlink in its directory";
    if (S_ISDIR(change->before.mode) && S_ISDIR(change->after.mode))
        return "";
    if (text_starts_with(part, "objects/info/") && text_ends_with(part, "alternates"))
        return "it would lend git the objects of another repository on the host";
    if (head && head->before.mode && !head->after.mode)
        return "an apply removes no repository";
    if (text_starts_with(part, "objects/") && change->before.mode && !text_starts_with(part, "objects/info/"))
        return "";
    return NULL;
}

static bool is_excepted(const char *path, string_list except)
{
    FOR_EACH (given, except)
        if (path_within(path, *given))
            return true;
    return false;
}

/* After a typing mistake, the very file that was to be left alone would be applied. */
static bool check_exception(struct survey *survey, const char *path, struct error *err)
{
    const struct host_place place = host_place_of(survey->baseline, path);
    struct version host;
    struct node inside;

    if (!view_find(survey->arena, survey, path, &inside, err) ||
        !version_find(survey->host.directories[place.source], place.path, &host, &(struct stat){0}, err))
        return false;
    return inside.version.mode || host.mode || baseline_find(survey->baseline, path) ||
           changes_find(survey->changes, path) || fail(err, "neither the project nor the sandbox has it");
}

/* Returns why the change stays behind, "" if that is not worth a word, or NULL. */
static const char *verdict(const struct survey *survey, const struct change *change,
                           const struct content *content, const char *for_all_of_git)
{
    const char *part = git_part(survey->baseline, change->path);
    const char *reason = content->has_secret ? "it holds a secret" : NULL;

    if (!reason && part)
        reason = git_verdict(survey, change, part);
    if (!reason)
        reason = autorun_verdict(survey, change, content->opening);

    return !reason && part ? for_all_of_git : reason;
}

static bool is_git_note(const struct survey *survey, const char *path)
{
    const char *part = git_part(survey->baseline, path);

    return part && strings_match(STRINGS_OF(git_notes), part, 0);
}

static void note_verdict(struct survey *survey, const struct change *change, const char *reason)
{
    const char *part = git_part(survey->baseline, change->path);
    const bool is_file = version_has_content(&change->before) || version_has_content(&change->after);
    const bool is_minor = !is_file || is_git_note(survey, change->path);

    if (*reason && (is_file || !part))
        note(survey, is_minor ? NOTE_MINOR : NOTE_MAJOR, change->path, HELD_BACK, reason);
}

static void drop_setuid(struct survey *survey, struct change *change)
{
    if (!S_ISREG(change->after.mode) || !(change->after.mode & (S_ISUID | S_ISGID)))
        return;
    change->after.mode &= ~(mode_t)(S_ISUID | S_ISGID);
    note(survey, NOTE_MAJOR, change->path, HELD_BACK, "its setuid or setgid bit");
}

bool hold_back(struct survey *survey, string_list except, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct content *contents = arena_alloc(&arena, survey->changes.count + 1, sizeof *contents);
    change_list passed = {0};

    /* A ref or an index is of no use without the objects that it names, so they stay behind together. */
    const char *for_all_of_git = NULL;

    FOR_EACH (path, except)
        if (!check_exception(survey, *path, err))
            return fail_within(err, "--except %s", path_for_people(survey, *path));
    FOR_EACH (change, survey->changes) {
        struct content *content = &contents[change - survey->changes.items];

        if (!examine(survey, change, content, err))
            return fail_within(err, "%s", path_for_people(survey, change->path));
        if (content->has_secret)
            for_all_of_git = "a commit may hold the secret that another file does";
    }
    if (!git_objects_search(survey, &for_all_of_git, err))
        return false;
    FOR_EACH (path, survey->masked)
        if (!is_excepted(*path, except))
            note(survey, is_git_note(survey, *path) ? NOTE_MINOR : NOTE_MAJOR, *path, HELD_BACK,
                 "the host's file is masked");
    FOR_EACH (change, survey->changes) {
        if (is_excepted(change->path, except))
            continue;

        const char *reason =
            verdict(survey, change, &contents[change - survey->changes.items], for_all_of_git);
        if (reason) {
            note_verdict(survey, change, reason);
            continue;
        }
        drop_setuid(survey, change);
        LIST_PUSH(survey->arena, passed, *change);
    }
    survey->changes = passed;
    return true;
}
