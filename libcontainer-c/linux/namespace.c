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
        fail_errno(err, "open %s namespace %s", name, path);
    else if (!is_namespace || ioctl(fd, NS_GET_NSTYPE) != kinds[type].flag)
        fail(err, "%s is not a %s namespace", path, name);
    else
        return fd_take(&fd);
    return -1;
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

        /* One that cannot be compared is joined, or else the call fails. One that the kernel lacks is not. */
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

struct errand {
    int fd;
    bool (*visit)(void *context, struct error *err);
    void *context;
    struct error *err;
    bool done;
};

static int run_errand(void *argument)
{
    struct errand *errand = argument;

    errand->done =
        namespace_join_network(errand->fd, errand->err) && errand->visit(errand->context, errand->err);
    return 0;
}

static bool send_child(struct errand *errand)
{
    fail(errand->err, "the process that entered the network namespace died");

    const pid_t child = process_run_child(run_errand, errand, 0);
    if (child < 0)
        return fail_errno(errand->err, "start a process in the network namespace");
    (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, __WALL));
    return errand->done;
}

/* Whatever the process did next, such as to run a hook, it would do in a sandbox's network. */
static void come_home(int home)
{
    enum { PATIENCE_MS = 1000 };
    struct backoff backoff = {.deadline_ms = clock_now_ms() + PATIENCE_MS};
    struct error err;

    while (!namespace_join(home, NS_NETWORK, &err)) {
        if (backoff_wait(&backoff))
            continue;
        log_error("cannot return to the runtime's own network: %s", err.message);
        _exit(1);
    }
}

/* A rootless caller could enter but never come back, so it sends a child. To join one's own namespace
 * changes nothing, and shows whether the way back is open. */
bool namespace_visit_network(int fd, bool (*visit)(void *context, struct error *err), void *context,
                             struct error *err)
{
    OWNED_FD home = geteuid() == 0 ? open(OWN_NETWORK, O_RDONLY | O_CLOEXEC) : -1;
    struct errand errand = {fd, visit, context, err, false};

    if (home < 0 || setns(home, CLONE_NEWNET) < 0)
        return send_child(&errand);
    run_errand(&errand);
    come_home(home);
    return errand.done;
}

int namespace_open_own_network(struct error *err)
{
    const int fd = open(OWN_NETWORK, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        fail_errno(err, "open " OWN_NETWORK);
    return fd;
}

int namespace_create_network(struct error *err)
{
    OWNED_FD home = namespace_open_own_network(err);

    if (home < 0 || !namespace_make(NS_NETWORK, err))
        return -1;

    const int made = loopback_bring_up(err) ? namespace_open_own_network(err) : -1;
    come_home(home);
    return made;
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
