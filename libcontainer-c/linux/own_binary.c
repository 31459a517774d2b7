#include "libcontainer-c/linux/own_binary.h"

#include "base/fd.h"
#include "libcontainer-c/linux/mount.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

bool own_binary_protect(char *const *argv, struct error *err)
{
    OWNED_FD binary = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    struct statvfs status;

    if (binary < 0 || fstatvfs(binary, &status) < 0)
        return fail_errno(err, "open /proc/self/exe");
    if (status.f_flag & ST_RDONLY) {
        /* Older kernels name a program that was started by descriptor after the descriptor. */
        if (prctl(PR_SET_NAME, "runcage", 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
            return fail_errno(err, "become non-dumpable");
        return true;
    }
    /* The mount is attached nowhere, so once its descriptor closes nobody can make it writable again. */
    OWNED_FD tree = tree_clone(binary, false, err);
    if (tree >= 0 && mount_set_read_only(tree, false, err)) {
        fexecve(tree, argv, environ);
        fail_errno(err, "exec");
    }
    return fail_within(err, "restart from a read-only mount");
}
