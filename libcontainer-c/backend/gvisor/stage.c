/* The tree, laid out on the stage for runsc. */
#include "libcontainer-c/backend/gvisor/gvisor.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>

/* Mounts are named by their number, and /dev is shown first. */
#define DEV_NAME "0"

/* runsc has a descriptor for each mount, and does not boot if its descriptors reach number 256. */
enum { MAX_SHOWN_MOUNTS = 200 };

static bool stage_is_crowded(const struct config *config)
{
    return config->mounts.count > MAX_SHOWN_MOUNTS;
}

bool stage_root_is_shared(const struct sandbox_plan *plan)
{
    return plan->writes_to_layer || stage_is_crowded(&plan->config);
}

bool stage_root_is_read_only(const struct sandbox_plan *plan)
{
    return plan->writes_to_layer && plan->config.root.readonly;
}

static void add_bind(struct arena *arena, const char *name, const char *destination, unsigned long flags,
                     mount_list *shown)
{
    struct mount bind = {
        .destination = destination, .type = "bind", .source = path_resolve(arena, STAGE, name)};

    mount_options_add(arena, &bind.options, flags & ST_NOEXEC ? "rbind,noexec" : "rbind");
    if (flags & ST_RDONLY)
        mount_options_add(arena, &bind.options, "ro");
    LIST_PUSH(arena, *shown, bind);
}

/* runsc gets each by a name of ours, and so follows no link of the image's on the host. */
static bool show_apart(const struct setup *setup, int stage, const char *path, const char *destination,
                       mount_list *shown, struct error *err)
{
    const char *name = arena_format(setup->arena, "%zu", shown->count);
    OWNED_FD source = rootfs_open(setup->root, path, err);
    struct statvfs status;

    FOR_EACH (earlier, *shown)
        if (text_equal(earlier->destination, destination))
            return true;
    if (source < 0)
        return err->code == ENOENT;
    if (fstatvfs(source, &status) < 0)
        return fail_errno(err, "examine %s", path);

    /* The mounts beneath /dev are seen through that one, so its flags must not be laid over theirs. */
    add_bind(setup->arena, name, destination, text_equal(path, "/dev") ? 0 : status.f_flag, shown);
    return tree_show(stage, name, source, err);
}

static bool is_noexec(const struct mount *mount)
{
    return (mount->options.top.set | mount->options.tree.set) & MOUNT_ATTR_NOEXEC;
}

/* The host keeps a bind read-only by itself, but only gVisor can keep a program from running. And a bind that
 * is seen through another mount gets that one's flags. */
static bool can_be_seen_through(const struct setup *setup, const struct mount *mount, mount_list shown)
{
    const int tree = setup->trees[mount - setup->config->mounts.items];
    struct statvfs status;

    if (!stage_is_crowded(setup->config) || fstatvfs(tree, &status) < 0 || (status.f_flag & ST_NOEXEC))
        return false;
    if (stage_root_is_read_only(setup->plan) && !(status.f_flag & ST_RDONLY))
        return false;
    FOR_EACH (above, shown)
        if (path_within(mount->destination, above->destination) &&
            (is_noexec(above) || mount_is_read_only(&above->options)))
            return false;
    return true;
}

/* gVisor caches what it sees of the root, so a bind that others may change needs a mount of its own. An
 * engine's layer is not cached, and its /tmp stays on the root's mount so that a file can be linked across.
 */
static bool show_mounts(const struct setup *setup, int stage, mount_list *shown, struct error *err)
{
    if (!show_apart(setup, stage, "/dev", GUEST_DEV_PLACE, shown, err) ||
        (!setup->plan->writes_to_layer && !show_apart(setup, stage, "/tmp", "/tmp", shown, err)))
        return false;
    FOR_EACH (place, setup->plan->scratch_places)
        if (stage_root_is_read_only(setup->plan) && !scratch_place_is_nested(setup->plan, *place) &&
            !show_apart(setup, stage, *place, *place, shown, err))
            return false;
    FOR_EACH (mount, setup->config->mounts)
        if (!path_within(mount->destination, "/dev") && !mount->steady && !mount->supplied &&
            !can_be_seen_through(setup, mount, *shown) &&
            !show_apart(setup, stage, mount->destination, mount->destination, shown, err))
            return fail_within(err, "mount %s", mount->destination);
    if (stage_is_crowded(setup->config) && shown->count > MAX_SHOWN_MOUNTS)
        return fail(err, "gVisor takes at most %d mounts that are noexec or lie within one that is",
                    MAX_SHOWN_MOUNTS);

    /* runsc makes its mount points for the agent on the host, and they are not to be in the plan's /dev. */
    OWNED_FD spare = tree_mount_at(setup->root, "/dev", "tmpfs", "size=16k", err);
    return spare >= 0 && tree_show(stage, "root", setup->root, err);
}

/* A copy, because a unique identity may have no way to the original. */
static bool show_agent(const struct setup *setup, int stage, mount_list *shown, struct error *err)
{
    OWNED_FD copy = openat(stage, AGENT_PROGRAM, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0555);
    ssize_t sent = copy < 0 ? -1 : 1;

    while (sent > 0)
        sent = sendfile(copy, setup->launch->handles->vm_files.items[VM_FILES_AGENT], NULL, 1 << 30);
    add_bind(setup->arena, AGENT_PROGRAM, GUEST_AGENT_PLACE, 0, shown);
    return sent == 0 || fail_errno(err, "copy " AGENT_PROGRAM);
}

bool stage_show_tree(const struct setup *setup, int stage, mount_list *shown, struct error *err)
{
    return show_mounts(setup, stage, shown, err) && show_agent(setup, stage, shown, err);
}

bool stage_return_dev(const struct setup *setup, int stage, struct error *err)
{
    OWNED_FD dev = rootfs_open(stage, DEV_NAME, err);

    return dev >= 0 && tree_show(setup->root, "/dev", dev, err);
}
