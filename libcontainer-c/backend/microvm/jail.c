/* Where the machine's processes run. They are in the container's namespaces and cgroup already. Each also
 * gets a user namespace that owns nothing, and a root with the host's programs and no data. */
#include "libcontainer-c/backend/microvm/microvm.h"

#include "base/fd.h"
#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/linux/program.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { NOBODY = 65534 };

/* To act for the guest's users on the tree's files. It gives up the last two once it has changed its root. */
static const uint64_t file_servers_capabilities =
    CAPABILITY(CAP_CHOWN) | CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_FOWNER) | CAPABILITY(CAP_FSETID) |
    CAPABILITY(CAP_SETGID) | CAPABILITY(CAP_SETUID) | CAPABILITY(CAP_SETPCAP) | CAPABILITY(CAP_SYS_CHROOT);

static bool show_programs(int jail, struct error *err)
{
    static const char *const directories[] = {"/usr", "/lib", "/lib64"};

    FOR_EACH_IN_ARRAY (directory, directories) {
        OWNED_FD source = open(*directory, O_PATH | O_CLOEXEC);

        if (source < 0 ? errno != ENOENT && !fail_errno(err, "open %s", *directory)
                       : !tree_show(jail, *directory, source, err))
            return false;
    }
    return true;
}

/* Of the host's kernel it shows the sandbox's processes alone. virtiofsd insists on a file that it has no use
 * for: QEMU's own reads file-max, and its successor nr_open. */
static bool show_proc(int jail, struct error *err)
{
    static const char max_files[] = "1048576\n";
    OWNED_FD processes = tree_mount_at(jail, "/proc/all", "proc", "subset=pid", err);
    OWNED_FD settings = processes < 0 ? -1 : rootfs_make(jail, "/proc/sys/fs", NODE_DIRECTORY, err);

    return settings >= 0 && file_replace(settings, "file-max", max_files, sizeof max_files - 1, 0444, err) &&
           file_replace(settings, "nr_open", max_files, sizeof max_files - 1, 0444, err) &&
           (symlinkat("all/self", jail, "proc/self") == 0 || fail_errno(err, "link /proc/self"));
}

int jail_build(int stage, struct error *err)
{
    const struct mount_attributes shut = {.set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID};
    OWNED_FD jail = tree_mount_at(stage, "/jail", "tmpfs", "mode=755", err);
    OWNED_FD tree = jail < 0 ? -1 : rootfs_make(jail, JAIL_TREE, NODE_DIRECTORY, err);
    OWNED_FD devices = tree < 0 ? -1 : rootfs_make(jail, "/dev", NODE_DIRECTORY, err);

    if (devices >= 0 && show_proc(jail, err) && show_programs(jail, err) &&
        mount_set_attributes(jail, shut, true, err))
        return fd_take(&jail);
    fail_within(err, "make the microVM's jail");
    return -1;
}

/* Detached mounts, and a user namespace. */
struct cell {
    int root, tree, users;
};

static void cell_close(struct cell *cell)
{
    fd_close(&cell->root);
    fd_close(&cell->tree);
    fd_close(&cell->users);
}

static bool attach_if_any(int root, const char *path, int tree, struct error *err)
{
    OWNED_FD point = tree < 0 ? -1 : rootfs_open(root, path, err);

    return tree < 0 || (point >= 0 && tree_attach(tree, point, err));
}

/* QEMU alone gets KVM and the sealed network. */
static bool enter_cell(const struct setup *setup, const struct cell *cell, enum role role, struct error *err)
{
    const fd_list vm_files = setup->launch->handles->vm_files;
    const int devices =
        role == ROLE_VMM && vm_files.count > VM_FILES_DEVICES ? vm_files.items[VM_FILES_DEVICES] : -1;

    if (!namespace_make(NS_MOUNT, err) || (role != ROLE_VMM && !namespace_make(NS_NETWORK, err)))
        return false;

    OWNED_FD top = open("/", O_PATH | O_CLOEXEC);
    return tree_attach(cell->root, top, err) && attach_if_any(cell->root, JAIL_TREE, cell->tree, err) &&
           attach_if_any(cell->root, "/dev", devices, err) &&
           mount_set_propagation(cell->root, MS_PRIVATE | MS_REC, err) && mount_pivot(cell->root, err) &&
           namespace_join(cell->users, NS_USER, err);
}

/* virtiofsd holds a descriptor for each file that the guest remembers. It makes a file as the guest's user,
 * whose other groups it is not told; the guest's kernel has judged by them, so it keeps its capabilities. */
static bool become_file_server(const struct setup *setup, struct error *err)
{
    const uint64_t kept = file_servers_capabilities;
    const struct process_config server = {
        .no_new_privileges = true, .capabilities = {.bounding = kept, .effective = kept, .permitted = kept}};
    const rlim_t largest_file = setup->plan->limits[LIMIT_SCRATCH];
    struct rlimit files;
    struct rlimit size;

    if (getrlimit(RLIMIT_NOFILE, &files) < 0 || getrlimit(RLIMIT_FSIZE, &size) < 0)
        return fail_errno(err, "read virtiofsd's limits");
    files.rlim_cur = files.rlim_max;
    size.rlim_cur = size.rlim_max = MIN(size.rlim_max, largest_file);
    if (setrlimit(RLIMIT_NOFILE, &files) < 0 || setrlimit(RLIMIT_FSIZE, &size) < 0 ||
        prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0) < 0)
        return fail_errno(err, "set virtiofsd's limits");
    return credentials_assume(&server, err);
}

static bool become_nobody(const struct setup *setup, struct error *err)
{
    const struct process_config nobody = {.no_new_privileges = true, .user = {.uid = NOBODY, .gid = NOBODY}};
    int no_listener = -1;

    if (!credentials_assume(&nobody, err))
        return false;
    FOR_EACH_IN_ARRAY (filter, setup->own_filters)
        if (!filter_load(filter, &no_listener, err))
            return false;
    return true;
}

static _Noreturn void run_jailed(const struct setup *setup, const struct cell *cell,
                                 const struct jailed *jailed)
{
    struct error err;

    /* A core would hold the guest's memory. */
    if (((setsid() >= 0 && setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0) ||
         fail_errno(&err, "detach")) &&
        keyring_leave_session(&err) && enter_cell(setup, cell, jailed->role, &err) &&
        (jailed->role == ROLE_FILE_SERVER ? become_file_server(setup, &err) : become_nobody(setup, &err)))
        program_become((const char *const *)strings_vector(setup->arena, jailed->command), jailed->fds,
                       jailed->fd_count);
    dprintf(jailed->fds[STDERR_FILENO], "%s\n", err.message);
    _exit(127);
}

int jail_start(const struct setup *setup, int jail, const struct jailed *jailed, struct error *err)
{
    CLEANUP(cell_close) struct cell cell = {.root = tree_clone(jail, true, err), .tree = -1, .users = -1};

    if (cell.root < 0 ||
        (jailed->role == ROLE_FILE_SERVER && (cell.tree = tree_clone(setup->root, true, err)) < 0) ||
        (cell.users = user_namespace_create_mirror(err)) < 0)
        return -1;

    const pid_t pid = fork();
    if (pid == 0)
        run_jailed(setup, &cell, jailed);

    const int pidfd = pid < 0 ? -1 : pidfd_for(pid);
    if (pidfd < 0)
        fail_errno(err, "start %s", jailed->command.items[0]);
    return pidfd;
}
