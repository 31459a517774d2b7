/* Reads git's index, to find out whether a secret file is tracked and unchanged. */
#include "libcontainer-c/admission/repositories.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The limit is for all of a sandbox's git indexes and tracked secrets together. The index of the Linux
 * repository has about 10 MB. */
enum { MAX_READ_BYTES = 64 << 20 };

#define GIT_FILE_PREFIX "gitdir: "

struct repository {
    const char *work_tree; /* clean, with the searched directory as "/" */
    enum { INDEX_UNOPENED, INDEX_ABSENT, INDEX_UNREADABLE, INDEX_READ } state;
    struct git_index index;
};

struct reader {
    struct arena *arena;
    int root;
    const int *top_git_directory;
    size_t *bytes_read;
};

static bool read_file(struct reader *reader, int root, const char *path, struct bytes *content,
                      struct error *err)
{
    err->code = 0;

    OWNED_FD fd = rootfs_read_regular(root, path, err);
    if (fd < 0 || !file_read_fd(reader->arena, fd, path, MAX_READ_BYTES - *reader->bytes_read, content, err))
        return false;
    *reader->bytes_read += content->length;
    return true;
}

const char *git_file_target(struct bytes content)
{
    if (!content.data || content.length >= PATH_MAX || !text_starts_with(content.data, GIT_FILE_PREFIX))
        return NULL;
    content.data[strcspn(content.data, "\r\n")] = '\0';
    return content.data + strlen(GIT_FILE_PREFIX);
}

static bool open_index(struct reader *reader, struct repository *repository, struct error *err)
{
    struct arena *arena = reader->arena;
    const char *directory = path_resolve(arena, repository->work_tree, ".git");
    struct bytes pointer = {0};
    const int *apart = repository->work_tree[1] ? NULL : reader->top_git_directory;

    if (!apart && !read_file(reader, reader->root, directory, &pointer, err) && errno_is_trouble(err->code))
        return false;

    const char *target = git_file_target(pointer);
    if (target)
        directory = path_resolve(arena, repository->work_tree, target);
    repository->index.path = path_clean(arena, path_resolve(arena, directory, "index")) + 1;
    if (read_file(reader, apart ? *apart : reader->root, apart ? "index" : repository->index.path,
                  &repository->index.content, err)) {
        repository->state = git_index_parse(arena, &repository->index) ? INDEX_READ : INDEX_UNREADABLE;
        return true;
    }
    repository->state = err->code == ENOENT ? INDEX_ABSENT : INDEX_UNREADABLE;
    return !errno_is_trouble(err->code);
}

/* `name` is the finding's path within the repository's working tree. */
static bool examine_finding(struct reader *reader, struct repository *repository, const char *name,
                            struct secret_finding *finding, struct error *err)
{
    struct bytes content;

    if (repository->state == INDEX_UNOPENED && !open_index(reader, repository, err))
        return false;
    finding->in_repository = true;
    finding->index_unread = repository->state == INDEX_UNREADABLE;
    if (repository->state != INDEX_READ)
        return true;
    finding->index = &repository->index;
    finding->tracked = git_index_find(finding->index, name, finding->is_directory);
    if (finding->is_directory || finding->tracked.count != 1)
        return true;
    if (!read_file(reader, reader->root, finding->path, &content, err))
        return !errno_is_trouble(err->code);
    finding->committed = git_entry_holds(finding->index, finding->tracked.items, content);
    return true;
}

typedef LIST(struct repository) repository_list;

static int compare_repositories(const void *a, const void *b)
{
    return strcmp(((const struct repository *)a)->work_tree, ((const struct repository *)b)->work_tree);
}

/* Returns the innermost repository that holds the path, or NULL. `repositories` must be sorted. */
static struct repository *find_nearest(repository_list repositories, const char *path)
{
    OWNED_ARENA arena = {0};
    struct repository *nearest = NULL;

    while (!nearest && path[1]) {
        path = path_parent(&arena, path);
        nearest = bsearch(&(struct repository){.work_tree = path}, repositories.items, repositories.count,
                          sizeof *repositories.items, compare_repositories);
    }
    return nearest;
}

bool repositories_examine(struct arena *arena, int root, const int *top_git_directory, string_list work_trees,
                          size_t *bytes_read, struct secret_findings *findings, struct error *err)
{
    struct reader reader = {.arena = arena, .root = root, .top_git_directory = top_git_directory};
    repository_list repositories = {0};

    reader.bytes_read = bytes_read;
    FOR_EACH (work_tree, work_trees)
        LIST_PUSH(arena, repositories, (struct repository){.work_tree = path_clean(arena, *work_tree)});
    if (repositories.count == 0)
        return true;
    qsort(repositories.items, repositories.count, sizeof *repositories.items, compare_repositories);
    FOR_EACH (finding, findings->files) {
        const char *path = path_clean(arena, finding->path);
        struct repository *nearest = find_nearest(repositories, path);

        if (nearest && !strstr(path, "/.git/") &&
            !examine_finding(&reader, nearest, path_within(path, nearest->work_tree) + 1, finding, err))
            return false;
    }
    return true;
}
