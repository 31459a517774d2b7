/* Wraps unshare and setns, and runs code inside another network namespace. */
#include "libcontainer-c/linux/namespace.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <linux/sched.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define OWN_NETWORK "/proc/self/ns/net"

static const struct {
    const char *file;
    int flag;
} kinds[NS_TYPES] = {
    [NS_USER] = {"user", CLONE_NEWUSER}, [NS_IPC] = {"ipc", CLONE_NEWIPC},
    [NS_UTS] = {"uts", CLONE_NEWUTS},    [NS_NETWORK] = {"net", CLONE_NEWNET},
    [NS_PID] = {"pid", CLONE_NEWPID},    [NS_CGROUP] = {"cgroup", CLONE_NEWCGROUP},
    [NS_TIME] = {"time", CLONE_NEWTIME}, [NS_MOUNT] = {"mnt", CLONE_NEWNS},
};

int namespace_open(const char *path, enum namespace_type type, struct error *err)
{
    const char *name = name_of(namespace_names, (int)type);
    OWNED_FD found = open(path, O_PATH | O_CLOEXEC);
    const bool is_namespace = found >= 0 && is_on_file_system(found, NSFS_MAGIC);
    OWNED_FD fd = is_namespace ? open(fd_link(found).path, O_RDONLY | O_CLOEXEC) : -1;

    if (found < 0 || (is_namespace && fd < 0))
        return fail_fd_errno(err, "open %s namespace %s", name, path);
    if (!is_namespace || ioctl(fd, NS_GET_NSTYPE) != kinds[type].flag)
        return fail_fd(err, "%s is not a %s namespace", path, name);
    return fd_take(&fd);
}

bool namespace_of(const char *process, enum namespace_type type, struct stat *identity)
{
    char path[64];

    text_format(path, sizeof path, "/proc/%s/ns/%s", process, kinds[type].file);
    return stat(path, identity) == 0;
}

bool namespace_make(enum namespace_type type, struct error *err)
{
    return unshare(kinds[type].flag) == 0 ||
           fail_errno(err, "create a %s namespace", name_of(namespace_names, (int)type));
}

bool namespace_join(int fd, enum namespace_type type, struct error *err)
{
    return setns(fd, kinds[type].flag) == 0 ||
           fail_errno(err, "join the %s namespace", name_of(namespace_names, (int)type));
}

bool namespace_join_process(int pidfd, pid_t pid, unsigned types, struct error *err)
{
    char process[16];
    int flags = 0;

    text_format(process, sizeof process, "%d", pid);
    for (enum namespace_type type = 0; type < NS_TYPES; type++) {
        struct stat ours;
        struct stat theirs;

        /* A namespace that cannot be compared is joined anyway, so that the result is right or setns fails. A
         * type that the kernel lacks (ENOENT) is skipped. */
        if ((types & 1U << type) &&
            (namespace_of("self", type, &ours)
                 ? !(namespace_of(process, type, &theirs) && same_file(&ours, &theirs))
                 : errno != ENOENT))
            flags |= kinds[type].flag;
    }
    return flags == 0 || setns(pidfd, flags) == 0 || fail_errno(err, "join the container's namespaces");
}

bool namespace_join_network(int fd, struct error *err)
{
    OWNED_FD owner = geteuid() == 0 ? -1 : ioctl(fd, NS_GET_USERNS);

    return (owner < 0 || namespace_join(owner, NS_USER, err)) && namespace_join(fd, NS_NETWORK, err);
}

bool loopback_bring_up(struct error *err)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    OWNED_FD fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    return (fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &request) == 0) ||
           fail_errno(err, "bring up the loopback interface");
}

struct network_visit {
    int fd;
    bool (*visit)(void *context, struct error *err);
    void *context;
    struct error *err;
    bool done;
};

static int join_and_visit(void *argument)
{
    struct network_visit *call = argument;

    call->done = namespace_join_network(call->fd, call->err) && call->visit(call->context, call->err);
    return 0;
}

static bool visit_in_child(struct network_visit *call)
{
    /* This message stands if the child dies before it can set another. */
    fail(call->err, "the process that entered the network namespace died");

    const pid_t child = process_run_child(join_and_visit, call, 0);
    if (child < 0)
        return fail_errno(call->err, "start a process in the network namespace");
    (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL));
    return call->done;
}

/* Exits if the process cannot get back. Otherwise whatever it did next, such as running a hook, would happen
 * in a sandbox's network. */
static void return_to_network(int original)
{
    enum { TIMEOUT_MS = 1000 };
    struct backoff backoff = {.deadline_ms = clock_now_ms() + TIMEOUT_MS};
    struct error err;

    while (!namespace_join(original, NS_NETWORK, &err)) {
        if (backoff_wait(&backoff))
            continue;
        log_error("cannot return to the runtime's own network: %s", err.message);
        _exit(1);
    }
}

/* A rootless caller could enter the namespace but never leave it, so a child makes the visit. Root first
 * joins its own namespace, which changes nothing but proves that it will be able to return. */
bool namespace_visit_network(int fd, bool (*visit)(void *context, struct error *err), void *context,
                             struct error *err)
{
    OWNED_FD original = geteuid() == 0 ? open(OWN_NETWORK, O_RDONLY | O_CLOEXEC) : -1;
    struct network_visit call = {fd, visit, context, err, false};

    if (original < 0 || setns(original, CLONE_NEWNET) < 0)
        return visit_in_child(&call);
    join_and_visit(&call);
    return_to_network(original);
    return call.done;
}

int namespace_open_own_network(struct error *err)
{
    const int fd = open(OWN_NETWORK, O_RDONLY | O_CLOEXEC);

    return fd >= 0 ? fd : fail_fd_errno(err, "open " OWN_NETWORK);
}

bool namespace_set_time_offsets(const struct config *config, struct error *err)
{
    OWNED_ARENA arena = {0};

    FOR_EACH (offset, config->time_offsets)
        if (!file_set(
                AT_FDCWD, "/proc/self/timens_offsets",
                arena_format(&arena, "%s %" PRId64 " %u", offset->clock, offset->secs, offset->nanosecs),
                err))
            return false;
    return true;
}
