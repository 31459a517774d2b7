/* Looks names up in a project's layers by overlayfs's rules, without mounting them. */
#include "libcontainer-c/changes/internal.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>

/* Redirects that lead through other redirects multiply the work, layer by layer. */
enum { MAX_LOOKUPS = 20000000 };

/* What a layer's directory says about the layers below. */
struct marks {
    bool is_opaque;
    const char *redirect; /* NULL, a name in the same directory, or a path from the top with a leading "/" */
};

/* Under root's overlay the workload can set user.overlay.* itself, so only the mount's own kind counts. */
static bool read_mark(struct arena *arena, const struct survey *survey, int directory, const char *name,
                      const char **value)
{
    const char *kind = survey->review->rootless ? "user" : "trusted";
    char text[PATH_MAX];
    const ssize_t length =
        fgetxattr(directory, arena_format(arena, "%s.overlay.%s", kind, name), text, sizeof text);

    *value = length > 0 ? arena_strndup(arena, text, (size_t)length) : NULL;
    return length >= 0 || errno == ENODATA || errno == EOPNOTSUPP;
}

static bool read_marks(struct arena *arena, const struct survey *survey, const struct version *directory,
                       struct marks *marks, struct error *err)
{
    OWNED_FD fd = rootfs_open_listing(directory->root, directory->path);
    const char *opaque = NULL;

    if (fd < 0 || !read_mark(arena, survey, fd, "opaque", &opaque) ||
        (!survey->review->rootless && !read_mark(arena, survey, fd, "redirect", &marks->redirect)))
        return fail_errno(err, "it cannot be examined");
    marks->is_opaque = text_equal(opaque, "y");
    return true;
}

static void add_base(const struct baseline *baseline, const struct baseline_entry *entry, struct node *node)
{
    if (!entry)
        return;
    if (!node->version.mode) {
        node->is_masked = is_masked(baseline, entry);
        node->version = version_in_baseline(entry->flags & BASELINE_HIDDEN ? NULL : entry);
    }
    if (S_ISDIR(entry->mode) && !(entry->flags & BASELINE_HIDDEN))
        node->base = entry;
}

/* As view_find, but it leaves out the layers above `first`. */
static bool find_from(struct arena *arena, struct survey *survey, size_t first, const char *path,
                      struct node *node, struct error *err)
{
    struct stat status;

    *node = (struct node){.version = version_in_baseline(survey->baseline->entries),
                          .base = survey->baseline->entries};
    for (size_t layer = first; layer < survey->layers.count; layer++)
        LIST_PUSH(arena, node->directories, (struct layer_directory){layer, ""});
    if (first < survey->layers.count &&
        !version_find(survey->layers.items[first], "", &node->version, &status, err))
        return false;
    for (char *rest = arena_strdup(arena, path), *name; (name = strsep(&rest, "/"));) {
        const struct node parent = *node;

        if (*name && !view_child(arena, survey, &parent, name, node, err))
            return false;
    }
    return true;
}

static bool follow_redirect(struct arena *arena, struct survey *survey, size_t first, const char *path,
                            struct node *node, struct error *err)
{
    struct node below;

    if (!find_from(arena, survey, first, path, &below, err))
        return false;
    LIST_PUSH_ALL(arena, node->directories, below.directories);
    node->base = below.base;
    return true;
}

bool view_child(struct arena *arena, struct survey *survey, const struct node *parent, const char *name,
                struct node *node, struct error *err)
{
    *node = (struct node){0};
    FOR_EACH (directory, parent->directories) {
        struct version found;
        struct marks marks = {0};
        struct stat status;

        if (++survey->lookups > MAX_LOOKUPS)
            return fail(err, "the project's layers take more than %d lookups to read", MAX_LOOKUPS);
        if (!version_find(survey->layers.items[directory->layer], path_below(arena, directory->path, name),
                          &found, &status, err))
            return false;
        if (!found.mode)
            continue;

        const bool is_whiteout = S_ISCHR(found.mode) && status.st_rdev == 0;
        if (!node->version.mode && !is_whiteout)
            node->version = found;
        if (!S_ISDIR(found.mode))
            return true;
        LIST_PUSH(arena, node->directories, (struct layer_directory){directory->layer, found.path});
        if (!read_marks(arena, survey, &found, &marks, err))
            return false;
        if (marks.is_opaque)
            return true;
        if (marks.redirect && *marks.redirect == '/')
            return follow_redirect(arena, survey, directory->layer + 1, marks.redirect, node, err);
        name = marks.redirect ? marks.redirect : name;
    }
    add_base(survey->baseline, parent->base ? baseline_child(survey->baseline, parent->base, name) : NULL,
             node);
    return true;
}

bool view_find(struct arena *arena, struct survey *survey, const char *path, struct node *node,
               struct error *err)
{
    return find_from(arena, survey, 0, path, node, err);
}
