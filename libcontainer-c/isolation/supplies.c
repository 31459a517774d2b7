/* Supplies inputs and secret files. The entry process, which can still read the host's files, copies them
 * into a tmpfs that is then shown read-only. The workload's user owns the inputs, and any user in the sandbox
 * can read the secret files. */
#include "libcontainer-c/isolation/supplies.h"
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/protocol/messages.h"

#include <fcntl.h>
#include <unistd.h>

int supplies_open_source(const struct supplied_file *file, struct error *err)
{
    return file->beneath ? rootfs_read_regular(file->source, file->beneath, err)
                         : open(fd_link(file->source).path, O_RDONLY | O_CLOEXEC);
}

static bool copy_input(const struct supplied_file *file, int copy, struct error *err)
{
    OWNED_FD source = supplies_open_source(file, err);
    struct digest hash;
    uint64_t bytes = 0;

    if (source < 0 || !digest_copy(source, copy, &bytes, &hash))
        return fail_errno(err, "copy %s", file->path);
    return text_equal(hash.hex, file->sha256) || fail(err, "%s changed after it was hashed", file->path);
}

/* No symlink can redirect these calls, because an earlier entry created every directory in the path. */
static bool create_entry(int tree, const struct supplied_file *file, struct error *err)
{
    if (S_ISDIR(file->mode))
        return mkdirat(tree, file->path, 0700) == 0 || fail_errno(err, "create %s", file->path);
    if (file->link_target)
        return (S_ISLNK(file->mode) ? symlinkat(file->link_target, tree, file->path)
                                    : linkat(tree, file->link_target, tree, file->path, 0)) == 0 ||
               fail_errno(err, "create the link %s", file->path);

    OWNED_FD copy = openat(tree, file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0 || (file->content.data && !fd_write_all(copy, file->content.data, file->content.length)))
        return fail_errno(err, "write %s", file->path);
    return file->content.data || copy_input(file, copy, err);
}

static bool set_metadata(int tree, const struct stat *owner, const struct supplied_file *file,
                         struct error *err)
{
    const mode_t given = file->mode & (ACCESSPERMS | S_ISVTX);
    const mode_t mode = given ? given : S_ISDIR(file->mode) ? 0755 : 0444;

    return (fchownat(tree, file->path, owner->st_uid, owner->st_gid, AT_SYMLINK_NOFOLLOW) == 0 &&
            (S_ISLNK(file->mode) || fchmodat(tree, file->path, mode, 0) == 0) &&
            (!file->times || utimensat(tree, file->path, file->times, AT_SYMLINK_NOFOLLOW) == 0)) ||
           fail_errno(err, "set the owner, mode and times of %s", file->path);
}

/* The files get the owner of the mount's top directory. Modes and times are set last, because a directory may
 * be read-only, and because each new entry changes its directory's time. */
bool supplies_write(int writable_mount, struct supplied_files files, struct error *err)
{
    struct stat top;

    if (fstat(writable_mount, &top) < 0)
        return fail_errno(err, "examine the folder for supplied files");
    FOR_EACH (file, files)
        if (!create_entry(writable_mount, file, err))
            return false;
    FOR_EACH (file, files)
        if (!set_metadata(writable_mount, &top, file, err))
            return false;
    return true;
}

static bool give_to_workload(const struct setup *setup, int tree, struct error *err)
{
    uint32_t uid = setup->process->user.uid;
    uint32_t gid = setup->process->user.gid;

    return ids_on_host(setup, &uid, &gid, err) && (fchownat(tree, "", uid, gid, AT_EMPTY_PATH) == 0 ||
                                                   fail_errno(err, "hand the inputs to the workload's user"));
}

/* The gateway's certificate is made at the launch, so the plan has only the mount for it. */
static struct supplied_files files_of(const struct setup *setup, const struct mount *mount)
{
    return text_equal(mount->destination, TRUST_PLACE) ? setup->launch->trust : *mount->supplied;
}

int supplies_create(const struct setup *setup, const struct mount *mount, struct error *err)
{
    OWNED_FD tree = tree_create("tmpfs", mount->source, mount->options.data, err);

    if (tree < 0 || (text_equal(mount->destination, INPUT_PLACE) && !give_to_workload(setup, tree, err)))
        return -1;
    return supplies_write(tree, files_of(setup, mount), err) ? fd_take(&tree) : -1;
}

/* A mount that starts empty is filled by the warden later, through a clone. The clone keeps the flags that
 * the mount has now, so it stays writable when the original becomes read-only. gVisor's cache cannot go
 * stale, because nothing looks into the mount before the start. */
bool supplies_send_writable_mounts(const struct setup *setup, struct error *err)
{
    if (setup->launch->exec_target)
        return true;
    FOR_EACH (mount, setup->config->mounts) {
        if (!mount->supplied || files_of(setup, mount).count > 0)
            continue;

        OWNED_FD writable_mount = tree_clone(setup->trees[mount - setup->config->mounts.items], false, err);
        if (writable_mount < 0 ||
            !message_send(setup->channel, &(struct message){.kind = MESSAGE_WRITABLE_MOUNT}, writable_mount,
                          err))
            return false;
    }
    return true;
}
