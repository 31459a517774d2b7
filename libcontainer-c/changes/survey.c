/* Makes the one list of changes. It visits only the names that a layer holds, and all of a directory that was
 * removed, replaced or renamed, so its time follows what changed and not the size of the project. */
#include "libcontainer-c/changes/internal.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/changes/journal.h"
#include "libcontainer-c/linux/rootfs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

/* The limit on a path leaves room for one more name, and for the project's own path, within PATH_MAX. */
enum { MAX_PATH_BYTES = 3000, MAX_CHANGES = 1000000, MAX_PATHS_BYTES = 256 << 20 };

/* limits.scratch bounds what the layers store, but not what holes and hard links make of that. Real programs
 * leave small ones, so those are counted apart from the large. */
#define MAX_UNSTORED_BYTES (UINT64_C(1) << 30)
enum { SMALL_UNSTORED_BYTES = 4096 };

struct walk {
    struct survey *survey;
    uint64_t unstored, path_bytes;
    struct error *err;
};

static bool open_layer(struct survey *survey, int directory, const char *path, struct error *err)
{
    const int layer = openat(directory, path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (layer < 0)
        return fail_errno(err, "open a layer of the project");
    LIST_PUSH(survey->arena, survey->layers, layer);
    return true;
}

/* The lock keeps two applies apart, and a diff from seeing half of one. */
static bool lock_project(struct survey *survey, int operation, struct error *err)
{
    const int top = survey->host.directories[SOURCE_PROJECT];

    if (top < 0 && operation == LOCK_SH)
        return true;
    if (top < 0)
        return fail(err, "%s is gone, or now leads through a symlink",
                    baseline_source_path(survey->baseline, SOURCE_PROJECT));
    survey->lock = project_lock(top, operation, err);
    return survey->lock >= 0;
}

bool survey_open(struct survey *survey, struct review *review, int lock, struct error *err)
{
    const struct project *project = review->project;

    *survey = (struct survey){review, review->arena, &project->baseline, NO_BASELINE_SOURCES, .lock = -1};
    if (project->upper >= 0 && !open_layer(survey, project->upper, ".", err))
        return false;
    FOR_EACH (path, project->layers)
        if (!open_layer(survey, AT_FDCWD, *path, err))
            return false;
    return baseline_sources_open(survey->baseline, &survey->host, err) && lock_project(survey, lock, err) &&
           applied_read(survey, err);
}

void survey_release(const struct survey *survey)
{
    if (survey->review->release)
        survey->review->release(survey->review->context);
}

void survey_close(struct survey *survey)
{
    FOR_EACH (layer, survey->layers)
        fd_close(layer);
    baseline_sources_close(&survey->host);
    fd_close(&survey->lock);
}

static bool is_affordable(struct walk *walk, const struct version *version)
{
    if (!S_ISREG(version->mode) || version->unstored <= SMALL_UNSTORED_BYTES)
        return true;
    if (version->unstored > MAX_UNSTORED_BYTES - walk->unstored)
        return false;
    walk->unstored += version->unstored;
    return true;
}

static bool add_change(struct walk *walk, const char *path, struct version before, struct version after)
{
    struct survey *survey = walk->survey;

    if (after.mode && !S_ISDIR(after.mode) && !version_has_content(&after)) {
        note(survey, NOTE_MINOR, path, "left out", "it is a FIFO, a socket or a device");
        after = (struct version){0};
    }
    if (!is_affordable(walk, &after)) {
        note(survey, NOTE_MAJOR, path, "left out", "holes and hard links would add more than 1GiB");
        return true;
    }
    if (versions_are_equal(survey, &before, &after) || git_indexes_agree(survey, path, &before, &after))
        return true;
    walk->path_bytes += strlen(path);
    if (survey->changes.count >= MAX_CHANGES || walk->path_bytes > MAX_PATHS_BYTES)
        return fail(walk->err, "the project has more than %d changes, or 256MiB of their paths", MAX_CHANGES);
    after.path = after.path ? arena_strdup(survey->arena, after.path) : NULL;
    LIST_PUSH(survey->arena, survey->changes,
              (struct change){arena_strdup(survey->arena, path), before, after});
    return true;
}

static void add_children(struct arena *arena, const struct baseline *baseline,
                         const struct baseline_entry *directory, string_list *names)
{
    for (uint32_t i = 0; directory && i < baseline_count_children(baseline, directory); i++)
        LIST_PUSH(arena, *names, baseline_name(baseline, &baseline->entries[directory->first_child + i]));
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The names that may differ, sorted. Some occur twice. */
static bool list_names(struct arena *arena, struct walk *walk, const struct baseline_entry *before,
                       const struct node *node, string_list *names)
{
    const struct survey *survey = walk->survey;

    FOR_EACH (directory, node->directories) {
        OWNED_FD fd = rootfs_open_listing(survey->layers.items[directory->layer],
                                          *directory->path ? directory->path : ".");
        string_list its = {0};

        if (fd < 0)
            return fail_errno(walk->err, "it cannot be listed");
        if (!directory_list(arena, fd, ".", LIST_ALL, &its, walk->err))
            return false;
        LIST_PUSH_ALL(arena, *names, its);
    }
    if (before != node->base) {
        add_children(arena, survey->baseline, before, names);
        add_children(arena, survey->baseline, node->base, names);
    }
    if (names->count > 0)
        qsort((void *)names->items, names->count, sizeof *names->items, by_name);
    return true;
}

static bool compare_children(struct walk *walk, const char *path, const struct baseline_entry *before,
                             const struct node *node);

static bool compare(struct walk *walk, const char *path, const struct baseline_entry *before,
                    const struct node *node)
{
    struct survey *survey = walk->survey;

    if (node->is_masked || is_masked(survey->baseline, before)) {
        if (!node->is_masked && node->version.mode)
            LIST_PUSH(survey->arena, survey->masked, arena_strdup(survey->arena, path));
        return true;
    }
    if (strlen(path) > MAX_PATH_BYTES) {
        note(survey, NOTE_MAJOR, path, "left out", "its path is longer than 3000 bytes");
        return true;
    }
    if (!changes_find(survey->applied, path) &&
        !add_change(walk, path, version_in_baseline(before), node->version))
        return false;
    return compare_children(walk, path, before && S_ISDIR(before->mode) ? before : NULL, node);
}

static bool compare_children(struct walk *walk, const char *path, const struct baseline_entry *before,
                             const struct node *node)
{
    struct survey *survey = walk->survey;
    OWNED_ARENA arena = {0};
    string_list names = {0};

    if (!list_names(&arena, walk, before, node, &names))
        return fail_within(walk->err, "%s", path_for_people(survey, path));
    FOR_EACH (name, names) {
        if (name > names.items && text_equal(name[-1], *name))
            continue;

        OWNED_ARENA for_child = {0};
        const char *below = path_below(&for_child, path, *name);
        struct node child;
        if (!view_child(&for_child, survey, node, *name, &child, walk->err))
            return fail_within(walk->err, "%s", path_for_people(survey, below));
        if (!compare(walk, below, before ? baseline_child(survey->baseline, before, *name) : NULL, &child))
            return false;
    }
    return true;
}

/* A file that was applied and then removed inside has left no trace in the layers. */
static bool compare_applied(struct walk *walk)
{
    FOR_EACH (earlier, walk->survey->applied) {
        OWNED_ARENA arena = {0};
        struct node node;

        if (!view_find(&arena, walk->survey, earlier->path, &node, walk->err))
            return fail_within(walk->err, "%s", path_for_people(walk->survey, earlier->path));
        if (!node.is_masked && !add_change(walk, earlier->path, earlier->after, node.version))
            return false;
    }
    return true;
}

/* The mode of the top directory is the user's own business, and is not compared. */
bool survey_list_changes(struct survey *survey, struct error *err)
{
    struct walk walk = {.survey = survey, .err = err};
    struct node top;

    if (!view_find(survey->arena, survey, "", &top, err) ||
        !compare_children(&walk, "", survey->baseline->entries, &top) || !compare_applied(&walk))
        return false;
    changes_sort(&survey->changes);
    return true;
}
