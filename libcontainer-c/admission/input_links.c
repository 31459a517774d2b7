/* Redirects the symlinks in copied inputs to the copies of their targets. */
#include "libcontainer-c/admission/input_links.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/admission/repositories.h"
#include "libcontainer-c/linux/rootfs.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

struct links {
    struct arena *arena;
    pair_list origins;
    decision_list *decisions;
};

/* Returns the path in the sandbox of the copy of a host's file, or NULL if the file was not copied. Inputs
 * can overlap, and then the copy in the input named `own` is preferred. */
static const char *copy_of(const struct links *links, const char *own, const char *file)
{
    const char *copy = NULL;

    FOR_EACH (origin, links->origins) {
        const char *rest = file ? path_within(file, origin->value) : NULL;

        if (rest && (!copy || text_equal(origin->key, own)))
            copy = arena_format(links->arena, INPUT_PLACE "/%s%s", origin->key, rest);
    }
    return copy;
}

/* Resolves `target` on the host, relative to the directory of `file`, and returns the path of the result's
 * copy in the sandbox, or NULL. */
static const char *find_copy(const struct links *links, const struct supplied_file *file, const char *target)
{
    struct arena *arena = links->arena;
    const char *own = arena_strndup(arena, file->path, strcspn(file->path, "/"));
    const char *directory =
        path_resolve(arena, fd_link(file->source).path, path_parent(arena, file->beneath));
    const char *on_host = path_resolve(arena, directory, target);
    const char *copy = copy_of(links, own, fd_real_path(arena, on_host, O_NOFOLLOW));

    return copy ? copy : copy_of(links, own, fd_real_path(arena, on_host, 0));
}

static const char *directory_inside(struct arena *arena, const struct supplied_file *file)
{
    return path_parent(arena, path_resolve(arena, INPUT_PLACE, file->path));
}

static bool leads_to(struct arena *arena, const struct supplied_file *file, const char *target,
                     const char *copy)
{
    return text_equal(path_clean(arena, path_resolve(arena, directory_inside(arena, file), target)), copy);
}

/* Both paths are clean, and below /input. */
static const char *relative_path(struct arena *arena, const char *from, const char *to)
{
    const char *up = "";

    for (; !path_within(to, from); from = path_parent(arena, from))
        up = arena_format(arena, "../%s", up);

    const char *down = path_within(to, from);
    return arena_format(arena, "%s%s", up, *down ? down + 1 : ".");
}

static void note(const struct links *links, const char *action, const struct supplied_file *file,
                 const char *detail)
{
    LIST_PUSH(
        links->arena, *links->decisions,
        (struct decision){action, arena_format(links->arena, "input %.256s", file->path), "enforce", detail});
}

/* A redirected link gets a relative target, so that it still works if the workload copies the whole input
 * elsewhere. */
static void settle_link(const struct links *links, struct supplied_file *file)
{
    struct arena *arena = links->arena;
    const char *copy = find_copy(links, file, file->link_target);

    if (!copy) {
        note(links, "kept", file,
             arena_format(arena, "a link to %.256s, which is outside the copy", file->link_target));
    } else if (!leads_to(arena, file, file->link_target, copy)) {
        file->link_target = relative_path(arena, directory_inside(arena, file), copy);
        note(links, "replaced", file,
             arena_format(arena, "a link that now leads to its target's copy, as %.256s", file->link_target));
    }
}

static bool check_git_file(const struct links *links, const struct supplied_file *file, struct error *err)
{
    struct arena *arena = links->arena;
    OWNED_FD fd = rootfs_read_regular(file->source, file->beneath, err);
    struct bytes content;

    if (fd < 0 || !file_read_fd(arena, fd, file->path, PATH_MAX, &content, err))
        return !errno_is_trouble(err->code);

    const char *target = git_file_target(content);
    const char *copy = target ? find_copy(links, file, target) : NULL;
    if (target && !(copy && leads_to(arena, file, target, copy)))
        note(links, "kept", file,
             arena_format(arena,
                          "git will not find its repository at %.256s; to use git, pass a clone of this "
                          "folder, or a submodule's superproject",
                          target));
    return true;
}

bool input_links_settle(struct arena *arena, pair_list origins, struct inputs *inputs, struct error *err)
{
    const struct links links = {arena, origins, &inputs->decisions};

    FOR_EACH (file, inputs->files) {
        if (S_ISLNK(file->mode) && rootfs_is_left_by(file->source, file->beneath))
            settle_link(&links, file);
        if (S_ISREG(file->mode) && file->beneath && text_equal(path_leaf(file->path), ".git") &&
            !check_git_file(&links, file, err))
            return false;
    }
    return true;
}
