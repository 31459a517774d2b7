#include "cmd/gateway/confine.h"

#include "base/fd.h"
#include "base/file.h"
#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { NOBODY = 65534, MAX_MEMORY_BYTES = 768 << 20, MAX_MAP_BYTES = 1 << 16 };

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

/* Whoever cannot become nobody where it is, does so in a user namespace with that one ID. */
static bool make_nobody_available(struct arena *arena, struct error *err)
{
    const char *uid_map = arena_format(arena, "%d %u 1", NOBODY, geteuid());
    const char *gid_map = arena_format(arena, "%d %u 1", NOBODY, getegid());

    if (geteuid() == 0 && maps_nobody(arena, "/proc/self/uid_map") &&
        maps_nobody(arena, "/proc/self/gid_map"))
        return true;
    return namespace_make(NS_USER, err) && file_set(AT_FDCWD, "/proc/self/setgroups", "deny", err) &&
           file_set(AT_FDCWD, "/proc/self/uid_map", uid_map, err) &&
           file_set(AT_FDCWD, "/proc/self/gid_map", gid_map, err);
}

static bool enter_empty_root(struct error *err)
{
    if (!namespace_make(NS_MOUNT, err))
        return false;

    OWNED_FD old_root = open("/", O_PATH | O_CLOEXEC);
    if (old_root < 0)
        return fail_errno(err, "open /");

    OWNED_FD empty = tree_create("tmpfs", "gateway", (string_list){0}, err);
    return empty >= 0 && mount_set_read_only(empty, false, err) &&
           mount_set_propagation(old_root, MS_PRIVATE | MS_REC, err) && tree_attach(empty, old_root, err) &&
           mount_pivot(empty, err);
}

static uint64_t within_hard_limit(int resource, uint64_t wanted)
{
    struct rlimit now;

    return getrlimit((__rlimit_resource_t)resource, &now) == 0 && now.rlim_max < wanted ? now.rlim_max
                                                                                        : wanted;
}

static bool become_nobody(struct arena *arena, uint64_t descriptors, struct error *err)
{
    const uint64_t memory = within_hard_limit(RLIMIT_AS, MAX_MEMORY_BYTES);
    struct process_config nobody = {.user = {.uid = NOBODY, .gid = NOBODY}, .no_new_privileges = true};

    LIST_PUSH(arena, nobody.rlimits, (struct process_limit){RLIMIT_NOFILE, descriptors, descriptors});
    LIST_PUSH(arena, nobody.rlimits, (struct process_limit){RLIMIT_AS, memory, memory});
    LIST_PUSH(arena, nobody.rlimits, (struct process_limit){RLIMIT_CORE, 0, 0});
    return credentials_assume(&nobody, err);
}

/* A change of IDs clears this, so it comes after. */
static bool die_with(pid_t supervisor, struct error *err)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return fail_errno(err, "set the parent-death signal");
    return getppid() == supervisor || fail(err, "the keeper has ended");
}

/* libseccomp leaves out those that an architecture lacks. */
static const int allowed_calls[] = {
    SCMP_SYS(accept4),
    SCMP_SYS(brk),
    SCMP_SYS(clock_gettime),
    SCMP_SYS(close),
    SCMP_SYS(connect),
    SCMP_SYS(epoll_ctl),
    SCMP_SYS(epoll_pwait),
    SCMP_SYS(epoll_pwait2),
    SCMP_SYS(epoll_wait),
    SCMP_SYS(exit_group),
    SCMP_SYS(futex),
    SCMP_SYS(getpid),
    SCMP_SYS(getrandom),
    SCMP_SYS(getsockopt),
    SCMP_SYS(gettimeofday),
    SCMP_SYS(mremap),
    SCMP_SYS(munmap),
    SCMP_SYS(pipe2),
    SCMP_SYS(read),
    SCMP_SYS(recvfrom),
    SCMP_SYS(recvmsg),
    SCMP_SYS(rt_sigreturn),
    SCMP_SYS(restart_syscall),
    SCMP_SYS(sendto),
    SCMP_SYS(setsockopt),
    SCMP_SYS(shutdown),
    SCMP_SYS(splice),
    SCMP_SYS(time),
    SCMP_SYS(write),
    SCMP_SYS(writev),
};

/* Each tells how many bytes a socket holds. */
static const unsigned allowed_ioctls[] = {SIOCINQ, SIOCOUTQ, SIOCOUTQNSD};

static void free_filter(scmp_filter_ctx *filter)
{
    seccomp_release(*filter);
}

static int allow_calls(scmp_filter_ctx filter)
{
    int result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
                                  SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));

    if (result == 0)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
                                  SCMP_A1(SCMP_CMP_EQ, F_SETPIPE_SZ, 0));
    FOR_EACH_IN_ARRAY (request, allowed_ioctls)
        if (result == 0)
            result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(ioctl), 1,
                                      SCMP_A1(SCMP_CMP_EQ, *request, 0));
    FOR_EACH_IN_ARRAY (call, allowed_calls)
        if (result == 0)
            result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, *call, 0);
    return result;
}

/* Any other call fails and does not kill, because libraries look for files that they can do without. */
static bool filter_calls(struct error *err)
{
    CLEANUP(free_filter) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter ? allow_calls(filter) : -ENOMEM;

    if (result == 0)
        result = seccomp_load(filter);
    errno = -result;
    return result == 0 || fail_errno(err, "load the seccomp filter");
}

bool confine(uint64_t *descriptors, struct error *err)
{
    OWNED_ARENA arena = {0};
    const pid_t supervisor = getppid();

    *descriptors = within_hard_limit(RLIMIT_NOFILE, *descriptors);
    return make_nobody_available(&arena, err) && namespace_make(NS_NETWORK, err) && enter_empty_root(err) &&
           become_nobody(&arena, *descriptors, err) && die_with(supervisor, err) && filter_calls(err);
}
