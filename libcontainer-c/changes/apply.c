/* Applies a project's changes: it checks each against the host, stages the new files, and has the journal
 * take the steps. */
#include "libcontainer-c/changes/internal.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/changes/journal.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* What is to be done about the change of the same index. */
struct action {
    struct host_place place;
    struct stat host; /* all zeros if nothing is there */
    bool takes, puts, chmods;
    bool is_left; /* the host keeps something else than the sandbox has */
};

struct application {
    struct survey *survey;
    struct journal *journal;
    struct action *actions;
    size_t conflicts;
    const char *first_conflict;
};

static struct action *action_for(const struct application *application, const struct change *change)
{
    return change ? &application->actions[change - application->survey->changes.items] : NULL;
}

static int root_of(const struct application *application, struct host_place place)
{
    return application->survey->host.directories[place.source];
}

static void conflict(struct application *application, const struct change *change, const char *why)
{
    note(application->survey, NOTE_MAJOR, change->path, "conflict", why);
    if (application->conflicts++ == 0)
        application->first_conflict = path_for_people(application->survey, change->path);
}

static bool host_is_as_before(struct survey *survey, struct change *change, struct version *host)
{
    const struct baseline_entry *entry = change->before.entry;

    if (S_ISDIR(change->before.mode))
        return S_ISDIR(change->after.mode) ? host->mode == change->before.mode : S_ISDIR(host->mode);
    return (entry ? baseline_is_unchanged(survey->baseline, &survey->host, entry)
                  : versions_are_equal(survey, &change->before, host)) ||
           git_indexes_agree(survey, change->path, &change->before, host);
}

static bool has_directory(const struct application *application, const struct change *change)
{
    OWNED_ARENA arena = {0};
    const struct host_place place = action_for(application, change)->place;
    const struct change *above = changes_find(application->survey->changes, path_above(&arena, change->path));
    const char *path = path_above(&arena, place.path);
    OWNED_FD directory =
        rootfs_open_plainly(root_of(application, place), *path ? path : ".", O_PATH | O_DIRECTORY);

    return directory >= 0 || (above && action_for(application, above)->puts);
}

/* Both sides may have made the same directory, or the same git object, whose name fixes its content. */
static bool was_made_twice(const struct survey *survey, const struct change *change,
                           const struct version *host)
{
    const char *part = git_part(survey->baseline, change->path);

    return !change->before.mode && (host->mode & S_IFMT) == (change->after.mode & S_IFMT) &&
           (S_ISDIR(host->mode) || (part && text_starts_with(part, "objects/")));
}

static bool decide(struct application *application, struct change *change, struct error *err)
{
    struct survey *survey = application->survey;
    struct action *action = action_for(application, change);
    struct version host;

    action->place = host_place_of(survey->baseline, change->path);
    if (!version_find(root_of(application, action->place), action->place.path, &host, &action->host, err))
        return false;
    git_index_prepare(survey, change->path, &change->after, &host);
    if (versions_are_equal(survey, &host, &change->after))
        return version_hash(survey, &change->after, err);
    if (was_made_twice(survey, change, &host)) {
        action->is_left = true;
    } else if (!host_is_as_before(survey, change, &host)) {
        conflict(application, change,
                 !change->before.mode ? "it was created on the host too"
                 : !host.mode         ? "it was removed on the host"
                                      : "it has changed on the host");
    } else if (!host.mode && !has_directory(application, change)) {
        conflict(application, change, "its directory is no longer one on the host");
    } else {
        action->chmods = S_ISDIR(change->after.mode);
        action->takes = host.mode && !(S_ISDIR(host.mode) && action->chmods);
        action->puts = change->after.mode && !(S_ISDIR(host.mode) && action->chmods);
    }
    return true;
}

/* A directory may hold what the sandbox never saw: masked files, or the host's new ones. */
static bool spare_full_directory(struct application *application, const struct change *change,
                                 struct error *err)
{
    OWNED_ARENA arena = {0};
    struct action *action = action_for(application, change);
    OWNED_FD directory = rootfs_open_listing(root_of(application, action->place), action->place.path);
    string_list names = {0};

    if (directory < 0)
        return fail_errno(err, "it cannot be listed");
    if (!directory_list(&arena, directory, ".", LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names) {
        const struct action *inner = action_for(
            application, changes_find(application->survey->changes, path_below(&arena, change->path, *name)));

        action->is_left |= !inner || !inner->takes;
    }
    action->takes = !action->is_left;
    if (action->is_left && change->after.mode)
        conflict(application, change, "it is a directory on the host, with files that stay");
    return true;
}

static bool decide_all(struct application *application, struct error *err)
{
    struct survey *survey = application->survey;

    FOR_EACH (change, survey->changes)
        if (!decide(application, change, err))
            return fail_within(err, "%s", path_for_people(survey, change->path));
    for (size_t left = survey->changes.count; left > 0; left--) {
        const struct change *change = &survey->changes.items[left - 1];
        const struct action *action = action_for(application, change);

        if (action->takes && S_ISDIR(action->host.st_mode) && !spare_full_directory(application, change, err))
            return fail_within(err, "%s", path_for_people(survey, change->path));
    }
    return application->conflicts == 0 ||
           fail(err, "the host has its own changes to %s%s", application->first_conflict,
                application->conflicts > 1
                    ? arena_format(survey->arena, " and %zu more", application->conflicts - 1)
                    : "");
}

/* A directory gets its mode last, since that may forbid putting files into it. */
static bool make_staged(struct survey *survey, struct version *version, struct staged_name staged,
                        struct error *err)
{
    OWNED_ARENA arena = {0};
    struct bytes target;

    if (S_ISDIR(version->mode))
        return mkdirat(staged.directory, staged.name, 0700) == 0 || fail_errno(err, "it cannot be made");
    if (S_ISLNK(version->mode))
        return version_load(&arena, survey, version, &target, err) &&
               (symlinkat(target.data, staged.directory, staged.name) == 0 ||
                fail_errno(err, "it cannot be made"));

    OWNED_FD file = openat(staged.directory, staged.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || fchmod(file, version->mode & ALLPERMS) < 0)
        return fail_errno(err, "it cannot be made");
    return version_copy(survey, version, file, err);
}

/* A user without privilege may be unable to give a file its group, as they would be in any editor. */
static bool give_owner(const struct application *application, const struct action *action,
                       struct staged_name staged, struct error *err)
{
    struct stat model = action->host;

    if (!model.st_mode && fstat(root_of(application, action->place), &model) < 0)
        return fail_errno(err, "stat the project's directory");
    return fchownat(staged.directory, staged.name, model.st_uid, model.st_gid, AT_SYMLINK_NOFOLLOW) == 0 ||
           (errno == EPERM && (model.st_uid == geteuid() || !action->host.st_mode)) ||
           fail_errno(err, "its owner cannot be kept");
}

static void add_step(struct application *application, enum step_kind kind, const struct change *change)
{
    const struct action *action = action_for(application, change);

    LIST_PUSH(application->survey->arena, application->journal->steps,
              (struct step){kind, action->place.source, fingerprint_of(&action->host), change->after.mode,
                            action->place.path});
}

static bool stage(struct application *application, struct change *change, struct error *err)
{
    struct action *action = action_for(application, change);
    const struct staged_name staged = journal_stage(application->journal, action->place.source, err);

    if (staged.directory < 0 || !make_staged(application->survey, &change->after, staged, err) ||
        !give_owner(application, action, staged, err))
        return false;
    if (fstatat(staged.directory, staged.name, &action->host, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(err, "it cannot be examined");
    add_step(application, STEP_PUT, change);
    return true;
}

/* What only goes is taken first, from the bottom up. A file that is replaced is missing only between two
 * steps that follow each other. */
static bool plan_steps(struct application *application, struct error *err)
{
    const change_list changes = application->survey->changes;

    for (size_t left = changes.count; left > 0; left--)
        if (application->actions[left - 1].takes && !application->actions[left - 1].puts)
            add_step(application, STEP_TAKE, &changes.items[left - 1]);
    FOR_EACH (change, changes) {
        const struct action *action = action_for(application, change);

        if (action->takes && action->puts)
            add_step(application, STEP_TAKE, change);
        if (action->puts && !stage(application, change, err))
            return fail_within(err, "%s", path_for_people(application->survey, change->path));
    }
    for (size_t left = changes.count; left > 0; left--)
        if (application->actions[left - 1].chmods)
            add_step(application, STEP_CHMOD, &changes.items[left - 1]);
    return true;
}

static bool take_steps(const struct application *application, struct error *err)
{
    const struct step *failed = NULL;

    return application->journal->steps.count == 0 || journal_run(application->journal, &failed, err) ||
           (failed && fail_within(err, "%s", path_for_people(application->survey, failed->path)));
}

/* The sandbox reads the files of a renamed directory from where the host had them, and they are about to
 * leave that place. To open one for writing makes the overlay take a copy. */
static void copy_up_moved_files(struct survey *survey, int view)
{
    FOR_EACH (change, survey->changes) {
        const struct baseline_entry *entry = change->after.entry;

        if (!entry || !S_ISREG(entry->mode) || (entry->flags & BASELINE_KEPT))
            continue;

        OWNED_FD file = rootfs_open_plainly(view, change->path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
        if (file < 0)
            note(survey, NOTE_MINOR, change->path, "no longer readable inside", strerror(errno));
    }
}

/* The audit record precedes the commit, so that nothing is applied without one. */
static bool carry_out(struct application *application, const struct apply_options *options,
                      change_list *settled, size_t *count, struct error *err)
{
    struct survey *survey = application->survey;
    change_list done = {0};

    if (!survey_list_changes(survey, err) || !hold_back(survey, options->except, err))
        return false;
    application->actions = arena_alloc(survey->arena, survey->changes.count + 1, sizeof(struct action));
    if (!decide_all(application, err) || !plan_steps(application, err))
        return false;
    if (options->view >= 0)
        copy_up_moved_files(survey, options->view);
    survey_release(survey);
    FOR_EACH (change, survey->changes) {
        const struct action *action = action_for(application, change);

        if (!action->is_left)
            LIST_PUSH(survey->arena, *settled, *change);
        if (action->takes || action->puts || action->chmods)
            LIST_PUSH(survey->arena, done, *change);
    }

    const struct applied_changes sum = applied_sum(survey->arena, done);
    *count = done.count;
    return take_steps(application, err) &&
           (done.count == 0 ||
            audit_apply(options->provenance, baseline_source_path(survey->baseline, SOURCE_PROJECT), &sum,
                        err)) &&
           journal_commit(application->journal, err);
}

bool changes_apply(struct review *review, const struct apply_options *options, const char **sum,
                   struct error *err)
{
    OWNED_SURVEY survey;
    struct journal journal;
    struct application application = {.survey = &survey, .journal = &journal};
    change_list settled = {0};
    size_t count = 0;
    struct error later;

    if (!survey_open(&survey, review, LOCK_EX, err) ||
        !journal_begin(review->arena, options->store, survey.baseline, &journal, err))
        return fail_within(err, "nothing was applied");
    if (!carry_out(&application, options, &settled, &count, err))
        return journal_end(&journal, &later) ? fail_within(err, "nothing was applied")
                                             : fail(err, "%s; then: %s", err->message, later.message);
    if (!applied_write(&survey, settled, &later))
        note(&survey, NOTE_MINOR, "", "not noted for the next apply", later.message);
    if (!journal_end(&journal, &later))
        note(&survey, NOTE_MINOR, "", "left for \"runcage gc\"", later.message);

    const char *top = path_for_people(&survey, baseline_source_path(survey.baseline, SOURCE_PROJECT));
    *sum = count > 0 ? arena_format(review->arena, "applied %zu change%s to %s", count, plural(count), top)
                     : arena_format(review->arena, "nothing to apply to %s", top);
    return true;
}

bool applies_collect_garbage(struct arena *arena, const char *store, string_list *removed, struct error *err)
{
    return !store || journals_collect(arena, store, removed, err);
}
