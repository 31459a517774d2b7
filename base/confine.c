/* Confines the calling process with namespaces, a change of user, Landlock and seccomp. */
#include "base/confine.h"

#include "base/fd.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NOBODY = 65534, MAX_MAP_BYTES = 1 << 16 };

static bool maps_nobody(struct arena *arena, const char *path)
{
    struct error ignored;
    struct bytes map;

    if (!file_read(arena, AT_FDCWD, path, MAX_MAP_BYTES, &map, &ignored))
        return false;
    for (char *rest = map.data;;) {
        const unsigned long first = strtoul(rest, &rest, 10);
        (void)strtoul(rest, &rest, 10);
        const unsigned long count = strtoul(rest, &rest, 10);

        if (count == 0 || (first <= NOBODY && NOBODY - first < count))
            return count > 0;
    }
}

/* A process that cannot become nobody in its user namespace makes a new one with that one ID. */
static bool make_nobody_available(struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *uid_map = arena_format(&arena, "%d %u 1", NOBODY, geteuid());
    const char *gid_map = arena_format(&arena, "%d %u 1", NOBODY, getegid());

    if (geteuid() == 0 && maps_nobody(&arena, "/proc/self/uid_map") &&
        maps_nobody(&arena, "/proc/self/gid_map"))
        return true;
    return (unshare(CLONE_NEWUSER) == 0 || fail_errno(err, "create a user namespace")) &&
           file_set(AT_FDCWD, "/proc/self/setgroups", "deny", err) &&
           file_set(AT_FDCWD, "/proc/self/uid_map", uid_map, err) &&
           file_set(AT_FDCWD, "/proc/self/gid_map", gid_map, err);
}

static bool supply_files(const struct confinement *confinement, struct error *err)
{
    OWNED_ARENA arena = {0};

    FOR_EACH (file, confinement->files)
        if (!directory_make(path_parent(&arena, file->path), 0755, err) ||
            !file_replace(AT_FDCWD, file->path, file->content.data, file->content.length, 0444, err))
            return false;
    return mount(NULL, "/", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL) == 0 ||
           fail_errno(err, "make the root read-only");
}

/* The new root is first mounted on /proc, because that directory is sure to exist. Pivoting onto "." stacks
 * the old root on top of it, from where it is detached. */
static bool leave_network_and_files(const struct confinement *confinement, struct error *err)
{
    const bool empty = confinement->files.count == 0;

    if (unshare((confinement->keeps_network ? 0 : CLONE_NEWNET) | CLONE_NEWNS) < 0)
        return fail_errno(err, "create a network and a mount namespace");
    if (mount(NULL, "/", NULL, MS_PRIVATE | MS_REC, NULL) < 0 ||
        mount("empty", "/proc", "tmpfs", empty ? MS_RDONLY : 0, NULL) < 0 || chdir("/proc") < 0 ||
        syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return fail_errno(err, "enter an empty root");
    return empty || supply_files(confinement, err);
}

static bool limit_resource(__rlimit_resource_t resource, uint64_t *wanted, struct error *err)
{
    struct rlimit now;

    if (getrlimit(resource, &now) < 0)
        return fail_errno(err, "read a resource limit");
    *wanted = MIN(*wanted, now.rlim_max);
    return setrlimit(resource, &(struct rlimit){*wanted, *wanted}) == 0 ||
           fail_errno(err, "set a resource limit");
}

static bool become_nobody(bool reads_files, struct error *err)
{
    const uint32_t kept = reads_files ? CAP_TO_MASK(CAP_DAC_READ_SEARCH) : 0;
    const struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = kept, .permitted = kept}};

    /* EINVAL marks the first capability that the kernel does not know. */
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;)
        capability++;
    if (errno != EINVAL)
        return fail_errno(err, "empty the bounding set");

    /* The process holds CAP_SETGID, so EPERM means a user namespace in which groups may not be changed. */
    return ((setgroups(0, NULL) == 0 || errno == EPERM) && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
            (!kept || prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0) && setresuid(NOBODY, NOBODY, NOBODY) == 0 &&
            syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, sets) ==
                0 &&
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0) ||
           fail_errno(err, "become nobody");
}

/* A change of IDs clears the parent-death signal, so this must come after it. */
static bool die_with(pid_t parent, struct error *err)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return fail_errno(err, "set the parent-death signal");
    return getppid() == parent || fail(err, "the parent process has ended");
}

/* The ruleset handles every right of Landlock's first version and grants none but reading in `readable`.
 * Unlike the empty root, it also holds for a directory that the process is handed as a descriptor. */
static bool deny_files(const struct confinement *confinement, struct error *err)
{
    const struct landlock_ruleset_attr handled = {.handled_access_fs =
                                                      (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1};
    OWNED_FD ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);

    if (ruleset < 0 && (errno == ENOSYS || errno == EOPNOTSUPP))
        return true;
    for (size_t i = 0; ruleset >= 0 && i < confinement->readable_count; i++) {
        const struct landlock_path_beneath_attr rule = {LANDLOCK_ACCESS_FS_READ_FILE,
                                                        confinement->readable[i]};

        if (rule.parent_fd >= 0 &&
            syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
            return fail_errno(err, "allow a directory with Landlock");
    }
    return (ruleset >= 0 && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0) ||
           fail_errno(err, "deny all files with Landlock");
}

static const struct allowed_call common_calls[] = {
    {.number = SCMP_SYS(brk)},          {.number = SCMP_SYS(clock_gettime)},
    {.number = SCMP_SYS(close)},        {.number = SCMP_SYS(epoll_ctl)},
    {.number = SCMP_SYS(epoll_pwait)},  {.number = SCMP_SYS(epoll_pwait2)},
    {.number = SCMP_SYS(epoll_wait)},   {.number = SCMP_SYS(exit_group)},
    {.number = SCMP_SYS(futex)},        {.number = SCMP_SYS(getpid)},
    {.number = SCMP_SYS(getrandom)},    {.number = SCMP_SYS(getsockopt)},
    {.number = SCMP_SYS(gettimeofday)}, {SCMP_SYS(mmap), 2, PROT_EXEC, 0},
    {.number = SCMP_SYS(mremap)},       {.number = SCMP_SYS(munmap)},
    {.number = SCMP_SYS(read)},         {.number = SCMP_SYS(recvfrom)},
    {.number = SCMP_SYS(recvmsg)},      {.number = SCMP_SYS(restart_syscall)},
    {.number = SCMP_SYS(rt_sigreturn)}, {.number = SCMP_SYS(sendto)},
    {.number = SCMP_SYS(setsockopt)},   {.number = SCMP_SYS(shutdown)},
    {.number = SCMP_SYS(time)},         {.number = SCMP_SYS(write)},
    {.number = SCMP_SYS(writev)},
};

static void free_filter(scmp_filter_ctx *filter)
{
    seccomp_release(*filter);
}

static int allow_calls(scmp_filter_ctx filter, const struct allowed_call *calls, size_t count)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < count; i++) {
        const struct allowed_call *call = &calls[i];

        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, call->number, call->mask ? 1 : 0,
                                  SCMP_CMP(call->argument, SCMP_CMP_MASKED_EQ, call->mask, call->value));
    }
    return result;
}

/* Any other call fails and does not kill, because libraries look for files that they can do without. A filter
 * cannot see the flags of clone3, and only ENOSYS makes the C library use clone in its place. */
static bool filter_calls(const struct confinement *confinement, struct error *err)
{
    CLEANUP(free_filter) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter ? seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) : -ENOMEM;

    if (result == 0)
        result = allow_calls(filter, common_calls, COUNT_OF(common_calls));
    if (result == 0)
        result = allow_calls(filter, confinement->calls, confinement->call_count);
    if (result == 0)
        result = seccomp_load(filter);
    errno = -result;
    return result == 0 || fail_errno(err, "load the seccomp filter");
}

bool confine_in_place(struct confinement *confinement, pid_t parent, struct error *err)
{
    return limit_resource(RLIMIT_NOFILE, &confinement->descriptors, err) &&
           limit_resource(RLIMIT_AS, &confinement->memory_bytes, err) &&
           limit_resource(RLIMIT_CORE, &(uint64_t){0}, err) && die_with(parent, err) &&
           (!confinement->landlock || deny_files(confinement, err)) && filter_calls(confinement, err);
}

bool confine(struct confinement *confinement, struct error *err)
{
    const pid_t parent = getppid();

    return make_nobody_available(err) && leave_network_and_files(confinement, err) &&
           become_nobody(confinement->readable_count > 0, err) && confine_in_place(confinement, parent, err);
}
