/* Inputs and secret files: copied into a tmpfs of their own by the entry process, which can still read
 * them, and then shown read-only to whoever the workload is. */
#include "libcontainer-c/backend/native/setup.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/backend/messages.h"
#include "libcontainer-c/linux/mount.h"

#include <fcntl.h>
#include <unistd.h>

static bool copy_input(const struct supplied_file *file, int copy, struct error *err)
{
    OWNED_FD source = file->beneath ? rootfs_read_regular(file->source, file->beneath, err)
                                    : open(fd_link(file->source).path, O_RDONLY | O_CLOEXEC);
    struct digest hash;
    uint64_t bytes = 0;

    if (source < 0 || !digest_copy(source, copy, &bytes, &hash))
        return fail_errno(err, "copy %s", file->path);
    return text_equal(hash.hex, file->sha256) || fail(err, "%s changed after it was hashed", file->path);
}

static bool supply(int tree, const struct supplied_file *file, struct error *err)
{
    if (S_ISDIR(file->mode))
        return mkdirat(tree, file->path, 0755) == 0 || fail_errno(err, "create %s", file->path);

    OWNED_FD copy =
        openat(tree, file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->mode & 0111 ? 0555 : 0444);
    if (copy < 0 || (file->content.data && !fd_write_all(copy, file->content.data, file->content.length)))
        return fail_errno(err, "write %s", file->path);
    return file->content.data || copy_input(file, copy, err);
}

bool backend_supply(int hatch, struct supplied_files files, struct error *err)
{
    FOR_EACH (file, files)
        if (!supply(hatch, file, err))
            return false;
    return true;
}

int supplies_create(const struct mount *mount, struct error *err)
{
    OWNED_FD tree = tree_create("tmpfs", mount->source, mount->options.data, err);

    return tree >= 0 && backend_supply(tree, *mount->supplied, err) ? fd_take(&tree) : -1;
}

/* A clone keeps the flags that the mount has now, so it stays writable when that is made read-only. gVisor
 * caches only what is looked at, and nothing looks in there before the start. */
bool supplies_send_hatches(const struct setup *setup, struct error *err)
{
    if (setup->launch->entrance)
        return true;
    FOR_EACH (mount, setup->config->mounts) {
        if (!mount->supplied || mount->supplied->count > 0)
            continue;

        OWNED_FD hatch = tree_clone(setup->trees[mount - setup->config->mounts.items], false, err);
        if (hatch < 0 || !message_send(setup->channel, &(struct message){.kind = MESSAGE_HATCH}, hatch, err))
            return false;
    }
    return true;
}
