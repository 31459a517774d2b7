/* Records a project in a baseline. The search for secrets does the walk, and the baseline is made from the
 * very listings that it judges, so no file can be recorded without having been judged. */
#include "libcontainer-c/admission/project.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/admission/secret_search.h"
#include "libcontainer-c/storage/baseline_draft.h"
#include "spec/masks.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PROJECT_NAMES = 2000000, MAX_SEARCHED_BYTES = 256 << 20, MAX_WALKS = 3 };

/* A directory has this as its first child until it has been listed. */
#define UNLISTED UINT32_MAX

struct survey {
    struct admission *admission;
    const struct admitted_project *project;
    struct baseline_draft draft;
    struct secret_search search;
    guarded_files guarded;
    enum baseline_source source;     /* the one that is being walked */
    uint32_t tops[BASELINE_SOURCES]; /* the entries of their top directories */
};

static struct baseline_entry *entry_at(const struct survey *survey, uint32_t index)
{
    return &survey->draft.entries.items[index];
}

static void leave_out(struct survey *survey, uint32_t index, const char *why)
{
    struct arena *arena = survey->admission->arena;
    const struct baseline baseline = baseline_draft_view(&survey->draft);
    const char *subject =
        arena_format(arena, "path " PROJECT_PLACE "/%.256s",
                     baseline_path(survey->draft.arena, &baseline, entry_at(survey, index)));

    entry_at(survey, index)->flags |= BASELINE_HIDDEN;
    LIST_PUSH(arena, survey->admission->verdict.decisions,
              (struct decision){"removed", subject, "mounts.mask", why});
}

/* A linked worktree's own git directory takes the place of the file .git, and has the repository's within it.
 * Returns whether the entry is one of those two. */
static bool is_graft(const struct survey *survey, const struct search_directory *directory, const char *name)
{
    return directory->depth == 0 && survey->source < SOURCE_REPOSITORY &&
           survey->project->paths[survey->source + 1] &&
           text_equal(name, path_leaf(baseline_source_places[survey->source + 1]));
}

static uint32_t git_flags(const struct search_directory *directory, const char *name)
{
    const char *leaf = path_leaf(directory->path);
    const bool among_objects = path_matches("**/objects", directory->path);

    if (!among_objects)
        return BASELINE_GIT_STATE;
    return strlen(leaf) == 2 || text_starts_with(name, "pack-") ? BASELINE_OBJECT : 0;
}

static bool record_link(struct survey *survey, int fd, const struct search_entry *entry, struct error *err)
{
    char target[PATH_MAX];
    const ssize_t length = readlinkat(fd, entry->name, target, sizeof target);

    if (length < 0)
        return fail_errno(err, "read the link");
    baseline_draft_keep(&survey->draft, entry->tag, (struct bytes){target, (size_t)length});
    return true;
}

/* An entry without a type is one that the search is to pass over. */
static bool record_entry(struct survey *survey, const struct search_directory *directory, int fd,
                         struct search_entry *entry, struct error *err)
{
    const bool graft = is_graft(survey, directory, entry->name);
    struct stat status;

    entry->type = 0;
    if ((graft ? fstat(survey->project->sources.directories[survey->source + 1], &status)
               : fstatat(fd, entry->name, &status, AT_SYMLINK_NOFOLLOW)) < 0)
        return errno == ENOENT || fail_errno(err, "stat");
    entry->tag = baseline_draft_add(&survey->draft, directory->tag, entry->name, &status);
    if (graft) {
        survey->tops[survey->source + 1] = entry->tag;
        entry_at(survey, entry->tag)->source++;
        return true;
    }
    entry->type = status.st_mode & S_IFMT;
    entry->is_guarded = guarded_files_describe(survey->guarded, &status) != NULL;
    if (S_ISLNK(status.st_mode))
        return record_link(survey, fd, entry, err);
    if (S_ISREG(status.st_mode) && directory->place != OUTSIDE_GIT)
        entry_at(survey, entry->tag)->flags |= git_flags(directory, entry->name);
    if (entry->is_guarded)
        entry_at(survey, entry->tag)->flags |= BASELINE_HIDDEN;
    else if (S_ISDIR(status.st_mode))
        entry_at(survey, entry->tag)->first_child = UNLISTED;
    else if (!S_ISREG(status.st_mode))
        leave_out(survey, entry->tag,
                  S_ISSOCK(status.st_mode)   ? "a socket"
                  : S_ISFIFO(status.st_mode) ? "a FIFO"
                                             : "a device");
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct search_entry *)a)->name, ((const struct search_entry *)b)->name);
}

static bool record_listing(void *context, const struct search_directory *directory, int fd,
                           search_entry_list *entries, struct error *err)
{
    struct survey *survey = context;

    if (survey->source == SOURCE_WORKTREE && directory->depth == 0) {
        LIST_DETACH(survey->draft.arena, *entries);
        LIST_PUSH(survey->draft.arena, *entries,
                  (struct search_entry){.name = path_leaf(baseline_source_places[SOURCE_REPOSITORY])});
    }
    if (entries->count > 1)
        qsort(entries->items, entries->count, sizeof *entries->items, compare_names);
    entry_at(survey, directory->tag)->first_child = 0;
    FOR_EACH (entry, *entries)
        if (!record_entry(survey, directory, fd, entry, err))
            return fail_within(err, "%s%s%s", directory->path, *directory->path ? "/" : "", entry->name);
    return true;
}

/* A directory that could not be listed must not pass for an empty one. */
static void leave_out_unlisted(struct survey *survey)
{
    for (uint32_t i = 0; i < survey->draft.entries.count; i++)
        if (entry_at(survey, i)->first_child == UNLISTED)
            leave_out(survey, i, "it could not be listed");
}

/* Without content, the file is left out, as it is from an input. An empty one would be a change to git. */
static void apply_mask(struct survey *survey, const char *path, struct bytes content)
{
    const struct baseline baseline = baseline_draft_view(&survey->draft);
    const struct baseline_entry *found = baseline_find(&baseline, path);

    if (!found)
        return;

    const uint32_t index = (uint32_t)(found - baseline.entries);
    const bool has_substitute = content.data && S_ISREG(found->mode);
    entry_at(survey, index)->flags |= has_substitute ? BASELINE_SUBSTITUTE : BASELINE_HIDDEN;
    if (has_substitute)
        baseline_draft_keep(&survey->draft, index, content);
}

static bool walk_source(struct survey *survey, struct secret_findings *findings, struct error *err)
{
    const struct admitted_project *project = survey->project;
    const enum baseline_source source = survey->source;

    survey->search.top = (struct search_directory){
        .place = source == SOURCE_PROJECT ? OUTSIDE_GIT : IN_GIT_DIRECTORY, .tag = survey->tops[source]};
    survey->search.top_git_directory = source == SOURCE_PROJECT && project->paths[SOURCE_WORKTREE]
                                           ? &project->sources.directories[SOURCE_WORKTREE]
                                           : NULL;
    if (source > SOURCE_PROJECT && survey->tops[source] == 0)
        return fail(err, "its .git changed while it was being read");
    entry_at(survey, survey->tops[source])->first_child = UNLISTED;
    if (!secret_search_run(&survey->search, project->sources.directories[source], project->paths[source],
                           findings, err))
        return false;
    if (survey->search.exhausted)
        return fail(err, "it holds more than %d files and folders", MAX_PROJECT_NAMES);

    /* What could not be listed is not shown, and so is no gap in the search. */
    findings->gaps.count = 0;
    return entry_at(survey, survey->tops[source])->first_child != UNLISTED ||
           fail(err, "%s could not be listed", project->paths[source]);
}

static void mask_source(struct survey *survey, enum baseline_source source,
                        const struct secret_findings *findings)
{
    struct admission *admission = survey->admission;
    const char *place = baseline_source_places[source];
    const struct mask_request request = {
        .profile = admission->profile,
        .names = admission->facts.sources.items[survey->project->facts[source]].self.names,
        .findings = findings,
        .subject = arena_format(admission->arena, "path " PROJECT_PLACE "%s%s", *place ? "/" : "", place),
        .is_copy = true,
    };
    const mask_list masks = masks_choose(admission->arena, &request, &admission->verdict.decisions);

    FOR_EACH (mask, masks)
        apply_mask(survey, *place ? path_resolve(survey->draft.arena, place, mask->path) : mask->path,
                   mask->content);
}

/* The repository's list of worktrees is left out. It has this one under the host's path, so git would take
 * the branch to be checked out elsewhere. */
static void link_worktree(struct survey *survey)
{
    struct arena *arena = survey->draft.arena;
    const char *repository = baseline_source_places[SOURCE_REPOSITORY];
    char *pointer = arena_format(arena, "%s\n", path_leaf(repository));

    apply_mask(survey, ".git/commondir", (struct bytes){pointer, strlen(pointer)});
    apply_mask(survey, ".git/gitdir", (struct bytes){0});
    apply_mask(survey, path_resolve(arena, repository, "worktrees"), (struct bytes){0});
}

static int survey_once(struct admission *admission, const struct admitted_project *project, bool *is_torn,
                       struct error *err)
{
    OWNED_ARENA arena = {0};
    struct secret_findings findings[BASELINE_SOURCES] = {0};
    const enum baseline_source last = project->paths[SOURCE_WORKTREE] ? SOURCE_REPOSITORY : SOURCE_PROJECT;
    struct stat top;
    struct survey survey = {
        .admission = admission,
        .project = project,
        .draft = baseline_draft_begin(&arena, project->paths),
        .guarded = guarded_files_find(admission),
        .search = {.arena = &arena,
                   .profile = admission->profile,
                   .max_depth = UINT_MAX,
                   .names_left = MAX_PROJECT_NAMES,
                   .directories_left = NO_LIMIT,
                   .bytes_left = MAX_SEARCHED_BYTES,
                   .observer = {record_listing, &survey}},
    };

    if (fstat(project->sources.directories[SOURCE_PROJECT], &top) < 0)
        return fail_fd_errno(err, "stat");
    baseline_draft_add(&survey.draft, 0, "", &top);
    for (; survey.source <= last; survey.source++)
        if (!walk_source(&survey, &findings[survey.source], err))
            return -1;
    leave_out_unlisted(&survey);
    for (enum baseline_source source = 0; source <= last; source++)
        mask_source(&survey, source, &findings[source]);
    if (last == SOURCE_REPOSITORY)
        link_worktree(&survey);

    const int baseline = baseline_draft_finish(&survey.draft, &project->sources, err);
    *is_torn = survey.draft.is_torn;
    return baseline;
}

/* An editor runs `git status` every so often, which replaces the index. If that happens during the walk, the
 * sandbox could not read its index, so the walk is repeated. */
int project_survey(struct admission *admission, const struct admitted_project *project, struct error *err)
{
    const size_t earlier_decisions = admission->verdict.decisions.count;

    for (int walks = 1;; walks++) {
        bool is_torn = false;
        OWNED_FD baseline = survey_once(admission, project, &is_torn, err);

        if (baseline < 0 || !is_torn || walks == MAX_WALKS)
            return fd_take(&baseline);
        admission->verdict.decisions.count = earlier_decisions;
    }
}
