/* The mounts that only gVisor's own kernel can supply. It has none of the newer mount calls, and no
 * workload runs yet that could change where a path leads. */
#include "cmd/agent/gvisor/gvisor.h"

#include "base/fd.h"
#include "base/path.h"
#include "libcontainer-c/isolation/share.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/protocol/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

/* <sys/mount.h> clashes with the kernel's header. */
static bool mount_on(const char *source, const char *target, const char *type, unsigned long flags,
                     struct error *err)
{
    return syscall(SYS_mount, source, target, type, flags, NULL) == 0 ||
           fail_errno(err, "mount %s inside gVisor", target);
}

/* If /tmp is empty and no mount, runsc covers it with a tmpfs that has no limit and that no engine sees. What
 * comes from the host is never of that type in here. */
static bool populate_tmp(struct error *err)
{
    struct statfs status;

    if (statfs("/tmp", &status) < 0)
        return !errno_is_trouble(errno) || fail_errno(err, "examine /tmp");
    return status.f_type != TMPFS_MAGIC || mount_detach("/tmp", err);
}

/* runsc's own /dev takes any number of files, and has more devices than a container gets. */
bool populate_devices(struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD own = open("/dev", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    string_list paths = {0};

    if (own < 0)
        return fail_errno(err, "open /dev");
    LIST_PUSH(&arena, paths, "/dev/pts");
    for (const struct device *device = default_devices; device->path; device++)
        LIST_PUSH(&arena, paths, device->path);
    if (!populate_tmp(err) || !mount_on(GUEST_DEV_PLACE, "/dev", NULL, MS_BIND, err))
        return false;
    FOR_EACH (path, paths)
        if (!mount_on(path_resolve(&arena, fd_link(own).path, path_leaf(*path)), *path, NULL, MS_BIND, err))
            return false;
    return true;
}

/* The rest of the tree is the host's to guard. */
static bool is_gvisors(struct arena *arena, const char *path, struct stat *status)
{
    const char *clean = path_clean(arena, path);

    return (path_within(clean, "/proc") || path_within(clean, "/sys")) && stat(clean, status) == 0;
}

bool populate_kernel_files(const struct config *config, int terminal, struct error *err)
{
    const char *domain = config->domainname;
    OWNED_ARENA arena = {0};
    struct stat status;

    if (!mount_on("proc", "/proc", "proc", 0, err) ||
        (terminal >= 0 && !mount_on(fd_path(&arena, terminal), "/dev/console", NULL, MS_BIND, err)))
        return false;
    if (domain && setdomainname(domain, strlen(domain)) < 0)
        return fail_errno(err, "set the domain name");
    FOR_EACH (path, config->masked_paths)
        if (is_gvisors(&arena, *path, &status) &&
            !(S_ISDIR(status.st_mode) ? mount_on("tmpfs", *path, "tmpfs", MS_RDONLY, err)
                                      : mount_on("/dev/null", *path, NULL, MS_BIND, err)))
            return false;
    return true;
}

/* The covers are files of a tmpfs that is mounted for the moment. */
bool populate_share(const struct setup *setup, struct error *err)
{
    static const char place[] = "/dev/shm";
    pair_list files;

    if (!share_files(setup, &files, err))
        return false;
    if (files.count == 0)
        return true;
    if (!mount_on("tmpfs", place, "tmpfs", 0, err))
        return false;
    FOR_EACH (file, files) {
        const char *cover = path_resolve(setup->arena, place, path_leaf(file->key));

        if (!file_replace(AT_FDCWD, cover, file->value, strlen(file->value), 0644, err) ||
            !mount_on(cover, file->key, NULL, MS_BIND, err))
            return false;
    }
    return mount_detach(place, err);
}
