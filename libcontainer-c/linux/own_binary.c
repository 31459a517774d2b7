/* Re-executes the runtime from a read-only mount of its binary, or from a sealed copy. */
#include "libcontainer-c/linux/own_binary.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { ALL_SEALS = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE };

/* The protected binary has no path of its own, but the helpers are found relative to the original. So the
 * original path is passed across the exec in this variable. */
#define PATH_VARIABLE "_RUNCAGE_BINARY"

static char carried_path[PATH_MAX];

static bool is_protected(int binary)
{
    const int seals = fcntl(binary, F_GET_SEALS);
    struct statvfs status;

    return (seals >= 0 && (seals & ALL_SEALS) == ALL_SEALS) ||
           (fstatvfs(binary, &status) == 0 && (status.f_flag & ST_RDONLY));
}

/* The mount is attached nowhere, so once its descriptor closes nobody can make it writable again. */
static int read_only_mount_of(int binary, struct error *err)
{
    OWNED_FD tree = tree_clone(binary, false, err);

    return tree >= 0 && mount_set_read_only(tree, false, err) ? fd_take(&tree) : -1;
}

/* For an unprivileged user, who cannot mount. Root uses a mount because a copy costs memory for each
 * container. */
static int sealed_copy_of(int binary, struct error *err)
{
    OWNED_FD copy = memfd_create("runcage", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    ssize_t sent = copy < 0 ? -1 : 1;

    while (sent > 0)
        sent = sendfile(copy, binary, NULL, 1 << 30);
    if (sent == 0 && fcntl(copy, F_ADD_SEALS, ALL_SEALS) == 0)
        return fd_take(&copy);
    return fail_fd_errno(err, "copy it into memory");
}

static int protected_form_of(int binary, struct error *err)
{
    return (geteuid() == 0 ? read_only_mount_of : sealed_copy_of)(binary, err);
}

static bool switch_to_protected(int binary, char *const *argv, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *path = fd_path(&arena, binary);

    if (!path)
        return fail_errno(err, "locate it");

    OWNED_FD safe = protected_form_of(binary, err);
    if (safe < 0)
        return false;
    if (setenv(PATH_VARIABLE, path, 1) == 0)
        fexecve(safe, argv, environ);
    return fail_errno(err, "exec");
}

bool own_binary_protect(char *const *argv, struct error *err)
{
    OWNED_FD binary = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

    if (binary < 0)
        return fail_errno(err, "open /proc/self/exe");

    if (getenv(PATH_VARIABLE))
        text_format(carried_path, sizeof carried_path, "%s", getenv(PATH_VARIABLE));
    unsetenv(PATH_VARIABLE);
    if (!is_protected(binary) && !switch_to_protected(binary, argv, err))
        return fail_within(err, "protect the runtime's binary");

    /* Older kernels name a process that was started by fexecve after the descriptor's number, so the name is
     * set again. Only root becomes non-dumpable here. An unprivileged user's files in /proc would become
     * root's, so the entry process does it later, once it is done with those files. */
    return (prctl(PR_SET_NAME, "runcage", 0, 0, 0) == 0 &&
            prctl(PR_SET_DUMPABLE, geteuid() != 0, 0, 0, 0) == 0) ||
           fail_errno(err, "become non-dumpable");
}

static const char *own_path(struct arena *arena)
{
    OWNED_FD binary = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    const char *path = binary < 0 ? NULL : fd_path(arena, binary);

    return !path || text_equal(path, "/") || text_starts_with(path, "/memfd:") ? carried_path : path;
}

const char *own_helper_path(struct arena *arena, const char *name, struct error *err)
{
    const char *directory = path_parent(arena, own_path(arena));
    const char *beside = arena_format(arena, "%s/libexec/runcage/%s", directory, name);
    const bool is_helper = text_equal(path_leaf(directory), "runcage") &&
                           text_equal(path_leaf(path_parent(arena, directory)), "libexec");
    const char *above =
        is_helper ? path_resolve(arena, directory, name)
                  : path_clean(arena, arena_format(arena, "%s/../libexec/runcage/%s", directory, name));

    if (access(beside, X_OK) == 0)
        return beside;
    if (access(above, X_OK) == 0)
        return above;
    fail(err, "%s is missing, so runcage is not wholly installed", above);
    return NULL;
}

int own_helper_open_protected(const char *name, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *path = own_helper_path(&arena, name, err);
    OWNED_FD binary = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;

    if (binary < 0)
        return path ? fail_fd_errno(err, "open %s", path) : -1;
    return is_protected(binary) ? fd_take(&binary) : protected_form_of(binary, err);
}
