/* The system calls of each job, and the unpacker's namespaces. */
#include "cmd/image/confinement.h"

#include "base/fd.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_MEMORY (UINT64_C(2) << 30)
enum { MAX_DESCRIPTORS = 128 };

/* Newer C libraries use this call, which older headers lack. Its number is the same on every architecture. */
enum { FCHMODAT2 = 452 };

/* clang-format off */
#define CALL(name) {.number = SCMP_SYS(name)}
/* clang-format on */
#define READING_CALLS CALL(fstat), CALL(newfstatat), CALL(lseek), CALL(pread64), CALL(madvise)

static const struct allowed_call reader_calls[] = {READING_CALLS};

/* libcurl resolves names in a thread, and wakes itself through a pair of sockets or an eventfd. */
static const struct allowed_call fetcher_calls[] = {
    READING_CALLS,
    CALL(openat),
    CALL(ftruncate),
    CALL(fcntl),
    CALL(uname),
    CALL(clock_nanosleep),
    CALL(getrusage),
    {SCMP_SYS(socket), 0, UINT32_MAX, AF_INET},
    {SCMP_SYS(socket), 0, UINT32_MAX, AF_INET6},
    {SCMP_SYS(socketpair), 1, 0xf, SOCK_STREAM},
    {SCMP_SYS(ioctl), 1, UINT32_MAX, FIONREAD},
    CALL(connect),
    CALL(getsockname),
    CALL(getpeername),
    CALL(sendmsg),
    CALL(sendmmsg),
    CALL(poll),
    CALL(ppoll),
    CALL(eventfd2),
    CALL(pipe2),
    {SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD},
    {SCMP_SYS(mprotect), 2, PROT_EXEC, 0},
    CALL(exit),
    CALL(rseq),
    CALL(rt_sigaction),
    CALL(rt_sigprocmask),
    CALL(set_robust_list),
};

static const struct allowed_call unpacker_calls[] = {
    READING_CALLS,   CALL(openat),   CALL(fcntl),           CALL(ftruncate), CALL(umask),    CALL(geteuid),
    CALL(getegid),   CALL(access),   CALL(faccessat),       CALL(mkdir),     CALL(mkdirat),  CALL(mknodat),
    CALL(link),      CALL(linkat),   CALL(symlink),         CALL(symlinkat), CALL(unlink),   CALL(unlinkat),
    CALL(rmdir),     CALL(chown),    CALL(lchown),          CALL(fchown),    CALL(fchownat), CALL(chmod),
    CALL(fchmod),    CALL(fchmodat), {.number = FCHMODAT2}, CALL(utimensat), CALL(setxattr), CALL(lsetxattr),
    CALL(fsetxattr),
};

struct confinement reader_confinement(void)
{
    return (struct confinement){reader_calls, COUNT_OF(reader_calls), MAX_DESCRIPTORS, MAX_MEMORY,
                                .landlock = true};
}

struct confinement fetcher_confinement(void)
{
    return (struct confinement){fetcher_calls, COUNT_OF(fetcher_calls), MAX_DESCRIPTORS, MAX_MEMORY,
                                .keeps_network = true};
}

static int create_user_namespace(const struct image_job *job, struct error *err)
{
    struct id_mapping uids = {.host_id = job->first_id, .size = IMAGE_ID_RANGE}, gids = uids;

    if (job->first_id == 0) {
        uids = (struct id_mapping){.host_id = geteuid(), .size = 1};
        gids = (struct id_mapping){.host_id = getegid(), .size = 1};
    }
    return user_namespace_create((id_mapping_list){&uids, 1, 0}, (id_mapping_list){&gids, 1, 0}, err);
}

/* `shift` is a user namespace, or -1. Through a mount that is ID-mapped by it, the namespace's users write
 * files that have the image's own, unshifted owners on disk. */
static bool enter_tree(const char *path, int shift, struct error *err)
{
    const struct mount_attributes inert = {.set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC};

    if (unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC) < 0)
        return fail_errno(err, "create namespaces");

    OWNED_FD root = open("/", O_PATH | O_CLOEXEC);
    OWNED_FD directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    OWNED_FD tree = directory < 0 ? fail_fd_errno(err, "open %s", path) : tree_clone(directory, false, err);
    if (tree < 0 || !mount_set_propagation(root, MS_PRIVATE | MS_REC, err) ||
        !mount_set_propagation(tree, MS_PRIVATE, err) || !mount_set_attributes(tree, inert, false, err))
        return false;
    if (shift >= 0 && !mount_set_id_mapping(tree, shift, false, err))
        return fail_within(err,
                           "the image store must be on a file system with ID-mapped mounts, such as ext4, "
                           "XFS or btrfs");
    return tree_attach(tree, directory, err) && mount_pivot(tree, err);
}

static bool join(int user_namespace, struct error *err)
{
    return setns(user_namespace, CLONE_NEWUSER) == 0 || fail_errno(err, "join a user namespace");
}

static bool keep_only_power_over_files(bool drops_groups, struct error *err)
{
    const uint32_t kept =
        1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_FSETID | 1U << CAP_SETFCAP;
    const struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = kept, .permitted = kept}};

    return ((!drops_groups || setgroups(0, NULL) == 0) && setresgid(0, 0, 0) == 0 &&
            setresuid(0, 0, 0) == 0 &&
            syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, sets) ==
                0 &&
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0) ||
           fail_errno(err, "drop privileges");
}

/* Only the host's root can ID-map a mount, and any other user can mount only once it has joined. */
bool unpacker_confine(const struct image_job *job, struct error *err)
{
    struct confinement confinement = {unpacker_calls, COUNT_OF(unpacker_calls), MAX_DESCRIPTORS,
                                      .memory_bytes = MAX_MEMORY};
    const pid_t parent = getppid();
    const bool shifts = job->first_id > 0;
    OWNED_FD users = create_user_namespace(job, err);

    return users >= 0 &&
           (shifts ? enter_tree(job->tree, users, err) && join(users, err)
                   : join(users, err) && enter_tree(job->tree, -1, err)) &&
           keep_only_power_over_files(shifts, err) && confine_in_place(&confinement, parent, err);
}
