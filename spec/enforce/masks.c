/* Turns the secrets that were found in a directory into masks. It makes exceptions for test fixtures, and
 * keeps a git repository usable. */
#include "spec/masks.h"

#include "base/path.h"
#include "spec/enforce/rules.h"

#include <stdlib.h>
#include <string.h>

static const char *const reasons[] = {
    [MASK_POLICY_NAME] = "a masked name",
    [MASK_STORE] = "a credential store",
    [MASK_KNOWN_NAME] = "a masked name",
    [MASK_UNREAD] = "it may hold a credential, and is too large or could not be read",
    [MASK_GIT_CONFIG] = "only the credentials in it",
    [MASK_GIT_LOG] = "only the credentials in it",
    [MASK_IF_SETTING] = "it holds a credential",
    [MASK_IF_TOKEN] = "it holds a credential",
    [MASK_IF_KEY] = "it holds a private key",
};

static const char *const test_directories[] = {
    "**/test/*",     "**/tests/*",   "**/__tests__/*",    "**/testdata/*", "**/test[_-]data/*",
    "**/fixtures/*", "**/testing/*", "**/__fixtures__/*", "**/spec/*",     "**/examples/*",
};

static const char *const package_directories[] = {"**/node_modules/*", "**/site-packages/*",
                                                  "**/dist-packages/*"};

struct index_copy {
    const struct git_index *index;
    struct bytes content;
};

struct choice {
    struct arena *arena;
    const struct mask_request *request;
    decision_list *decisions;
    mask_list masks;
    LIST(struct index_copy) indexes;
};

static void note(struct choice *choice, const char *action, const char *path, const char *detail)
{
    const char *subject =
        arena_format(choice->arena, "%.256s%s%.256s", choice->request->subject, *path ? "/" : "", path);

    LIST_PUSH(choice->arena, *choice->decisions, (struct decision){action, subject, "mounts.mask", detail});
}

static bool is_allowed(const struct choice *choice, const char *path)
{
    OWNED_ARENA arena = {0};
    const struct host_object object = host_object_within(&arena, choice->request->names, path);

    return is_listed(&object, choice->request->profile->mounts_allow);
}

/* Projects and packages ship made-up secrets, and their tests and builds fail without them. A committed file
 * is also in git's history, which the workload can read anyway. A dot file usually holds a person's real
 * settings, so it counts as a fixture only in a test directory. */
static bool is_fixture(const struct secret_finding *finding)
{
    const bool among_tests = path_matches_any(STRINGS_OF(test_directories), finding->path);
    const bool by_content = finding->rule >= MASK_IF_SETTING;

    if (finding->rule != MASK_KNOWN_NAME && !by_content)
        return false;
    if (finding->committed)
        return among_tests || (by_content && *path_leaf(finding->path) != '.');
    return finding->rule == MASK_IF_KEY && ((among_tests && !finding->in_repository) ||
                                            path_matches_any(STRINGS_OF(package_directories), finding->path));
}

static struct bytes copy_of_index(struct choice *choice, const struct git_index *index)
{
    FOR_EACH (copy, choice->indexes)
        if (copy->index == index)
            return copy->content;

    const struct bytes copy = {arena_alloc(choice->arena, index->content.length + 1, 1),
                               index->content.length};
    memcpy(copy.data, index->content.data, copy.length);
    LIST_PUSH(choice->arena, choice->indexes, (struct index_copy){index, copy});
    if (choice->request->writable)
        note(choice, "read-only", index->path,
             "git add and git commit will fail, because a tracked file is masked" HOW_TO_SHOW);
    return copy;
}

/* Git would see a masked file as deleted or emptied, and a patch or a commit would then do the same to the
 * real file. The assume-unchanged flag in a copy of the index stops git from looking at the file. Returns a
 * remark to append to the decision. */
static const char *hide_from_git(struct choice *choice, const struct secret_finding *finding)
{
    if (finding->index_unread)
        return "; git's index could not be read, so if git tracks it, git will see a change";
    if (finding->tracked.count == 0)
        return "";
    git_index_assume_unchanged(copy_of_index(choice, finding->index), finding->tracked);
    return "; git tracks it, so what was committed is still in the history";
}

static void choose_for(struct choice *choice, const struct secret_finding *finding)
{
    const struct mask_request *request = choice->request;
    const bool guarded = finding->rule == MASK_GUARDED;

    if (!guarded && (is_allowed(choice, finding->path) ||
                     (finding->link && is_allowed(choice, finding->link)) || is_fixture(finding)))
        return;

    /* Masking a committed file makes the index read-only, which stops every commit, and the content could
     * still be read from the history. */
    if (request->writable && finding->committed) {
        note(choice, "kept", finding->path, "not masked, because git has the same content in its history");
        return;
    }

    const char *in_git = hide_from_git(choice, finding);
    const bool is_log = finding->rule == MASK_GIT_LOG;
    LIST_PUSH(choice->arena, choice->masks,
              (struct mask){finding->path, finding->cleaned, request->writable && is_log, finding->links});
    if (!guarded)
        note(choice, request->is_copy && !finding->cleaned.data ? "removed" : "masked", finding->path,
             arena_format(choice->arena, "%s%s%s" HOW_TO_SHOW, reasons[finding->rule], in_git,
                          request->writable && is_log ? "; what git adds to it stays in the sandbox" : ""));
}

static int compare_masks(const void *a, const void *b)
{
    return strcmp(((const struct mask *)a)->path, ((const struct mask *)b)->path);
}

mask_list masks_choose(struct arena *arena, const struct mask_request *request, decision_list *decisions)
{
    struct choice choice = {.arena = arena, .request = request, .decisions = decisions};

    FOR_EACH (gap, request->findings->gaps)
        note(&choice, "kept", gap->key,
             arena_format(arena, "not searched for secrets, because %s", gap->value));
    FOR_EACH (finding, request->findings->files)
        choose_for(&choice, finding);
    FOR_EACH (copy, choice.indexes) {
        git_index_seal(copy->index, copy->content);
        LIST_PUSH(arena, choice.masks, (struct mask){.path = copy->index->path, .content = copy->content});
    }
    if (choice.masks.count > 1)
        qsort(choice.masks.items, choice.masks.count, sizeof *choice.masks.items, compare_masks);
    return choice.masks;
}

const struct mask *mask_find(mask_list masks, const char *path)
{
    return masks.count == 0 ? NULL
                            : bsearch(&(struct mask){.path = path}, masks.items, masks.count,
                                      sizeof *masks.items, compare_masks);
}
