/* Adds the mounts by which the host base shows the host's /usr and a few other trees. The workload reads them
 * with no more than the permissions of other users, even as its user 0, and runcage's own files are
 * hidden. */
#include "libcontainer-c/admission/host_base/host_base.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/admission/own_files.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/mount_table.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>

/* Beside /usr, these are the places where packages install what they compile or download. */
static const char *const trees[] = {"/usr", "/var/lib/aspell", "/var/lib/gems", "/var/lib/ghc",
                                    "/var/lib/texmf"};

struct survey {
    struct admission *admission;
    struct arena *arena;
    mount_table table;  /* empty until it is needed */
    string_list hidden; /* every name of each of runcage's own files */
    mount_list mounts;
};

static bool read_table(struct survey *survey, struct error *err)
{
    return survey->table.count > 0 || mount_table_read(survey->arena, &survey->table, err);
}

/* A secret file may have other hard links inside the trees. Nothing records where a file's links are, so the
 * trees are searched. */
static bool hide_hard_links(struct survey *survey, const struct stat *file, struct error *err)
{
    FTS *walk = fts_open(strings_vector(survey->arena, STRINGS_OF(trees)), FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool complete = walk != NULL;
    for (const FTSENT *entry; complete && (errno = 0, entry = fts_read(walk));) {
        complete = !errno_is_trouble(entry->fts_errno);
        if (entry->fts_info == FTS_F && same_file(entry->fts_statp, file))
            LIST_PUSH(survey->arena, survey->hidden, arena_strdup(survey->arena, entry->fts_path));
    }
    complete = (complete && errno == 0) || fail_errno(err, "search /usr for links to a secret");
    if (walk)
        fts_close(walk);
    return complete;
}

/* Adds every name of `path`, followed by `rest`, to the hidden paths. A file that does not exist yet is
 * hidden too, by way of the names of its nearest existing directory. */
static bool hide(struct survey *survey, const char *path, const char *rest, bool is_secret, struct error *err)
{
    struct arena *arena = survey->arena;
    OWNED_FD found = open(path, O_PATH | O_CLOEXEC);
    struct stat status;

    if (found < 0 && !errno_is_trouble(errno) && path[0] == '/' && path[1])
        return hide(survey, path_parent(arena, path), arena_format(arena, "/%s%s", path_leaf(path), rest),
                    is_secret, err);

    const char *real = found < 0 ? NULL : fd_path(arena, found);
    if (!real || fstat(found, &status) < 0)
        return fail_errno(err, "examine %s", path);

    /* A secret's file may be a bind of a file in /usr, or the other way round, so the mount table is needed
     * to find all its names. */
    if (is_secret && !read_table(survey, err))
        return false;

    const string_list names =
        mount_table_names(arena, survey->table,
                          is_secret ? mount_table_find(survey->table, mount_id_of(found, NULL)) : NULL, real);
    FOR_EACH (name, names)
        LIST_PUSH(arena, survey->hidden, path_clean(arena, arena_format(arena, "%s%s", *name, rest)));
    return !is_secret || !S_ISREG(status.st_mode) || status.st_nlink == 1 || !(status.st_mode & S_IROTH) ||
           hide_hard_links(survey, &status, err);
}

static bool is_secret_file(const struct policy *policy, const char *path)
{
    FOR_EACH (profile, policy->profiles)
        FOR_EACH (secret, profile->secrets)
            if (text_equal(secret->file, path))
                return true;
    return false;
}

static bool is_hidden(const struct survey *survey, const char *path)
{
    FOR_EACH (hidden, survey->hidden)
        if (path_within(path, *hidden))
            return true;
    return false;
}

/* Whether a snapshot's layers hold writes to this tree. */
static bool has_writes_in_image(const struct survey *survey, const char *path)
{
    const struct image_plan *image = &survey->admission->verdict.plan.sandbox.image;
    struct stat status;

    FOR_EACH (layer, image->layers) {
        const char *written = arena_format(survey->arena, "%s/%s%s", image->store, *layer, path);

        if (lstat(written, &status) == 0 ? S_ISDIR(status.st_mode) : errno_is_trouble(errno))
            return true;
    }
    return false;
}

static bool add_mount(struct survey *survey, const char *path, struct error *err)
{
    struct admission *admission = survey->admission;
    const struct sandbox_plan *plan = &admission->verdict.plan.sandbox;
    OWNED_FD source = open(path, O_PATH | O_CLOEXEC);
    struct stat status;

    if (source < 0 || fstat(source, &status) < 0)
        return (errno == ENOENT && path != trees[0]) || fail_errno(err, "open the host's %s", path);
    if (is_hidden(survey, path))
        return true;

    struct mount mount = {.destination = path,
                          .type = "bind",
                          .source = path,
                          .fact = admission->handles.sources.count,

                          .sockets_shut = true,
                          .steady = true};

    /* A writable tree takes two overlays, and the kernel stacks no more than two. */
    const bool writable = S_ISDIR(status.st_mode) && plan->unique_ids && !plan->config.root.readonly &&
                          !is_on_file_system(source, OVERLAYFS_SUPER_MAGIC);

    FOR_EACH (hidden, survey->hidden) {
        const char *rest = path_within(*hidden, path);

        if (rest && !is_hidden(survey, path_parent(survey->arena, *hidden)) &&
            !strings_contain(mount.whiteouts, rest))
            LIST_PUSH(survey->arena, mount.whiteouts, rest);
    }
    mount.overlaid = writable || mount.whiteouts.count > 0 || has_writes_in_image(survey, path);
    mount_options_add(survey->arena, &mount.options,
                      writable         ? (plan->sudo ? "bind,nodev" : "bind,nosuid,nodev")
                      : mount.overlaid ? "bind,ro,nosuid,nodev"
                                       : "rbind,rro,rnosuid,rnodev");
    LIST_PUSH(survey->arena, admission->handles.sources, fd_take(&source));
    LIST_PUSH(survey->arena, survey->mounts, mount);
    return true;
}

/* An overlay does not show what is mounted inside its lower layer, so each mount beneath an overlaid tree is
 * added separately. */
static bool add_tree(struct survey *survey, const char *top, struct error *err)
{
    const size_t first = survey->mounts.count;

    if (!add_mount(survey, top, err))
        return false;
    if (survey->mounts.count == first || !survey->mounts.items[first].overlaid ||
        !may_have_mounts_beneath(top))
        return true;
    if (!read_table(survey, err))
        return false;
    FOR_EACH (entry, survey->table)
        if (!text_is_empty(path_within(entry->point, top)) && !add_mount(survey, entry->point, err))
            return false;
    return true;
}

bool host_base_add_mounts(struct admission *admission, struct error *err)
{
    struct survey survey = {.admission = admission, .arena = admission->arena};
    const string_list own = runtimes_own_paths(admission);
    mount_list *mounts = &admission->verdict.plan.sandbox.config.mounts;

    FOR_EACH (path, own)
        if (!hide(&survey, runtime_absolute(survey.arena, *path), "",
                  is_secret_file(&admission->policy, *path), err))
            return false;
    FOR_EACH_IN_ARRAY (top, trees)
        if (!add_tree(&survey, *top, err))
            return false;

    /* The plan's own mounts come after these, so that /usr does not cover a --mount inside it. */
    LIST_PUSH_ALL(survey.arena, survey.mounts, *mounts);
    *mounts = survey.mounts;
    return true;
}
