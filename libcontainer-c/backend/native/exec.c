/* Starts a further process in a running container: the entry process joins the container, and its child
 * confines itself. */
#include "libcontainer-c/backend/native/native.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "libcontainer-c/backend/proxy/proxy.h"
#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/linux/procfs.h"
#include "libcontainer-c/linux/scheduling.h"
#include "libcontainer-c/protocol/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CHILDREN_BYTES = 1 << 20 };

/* The labels are set before the container is joined, because the container's /proc cannot be trusted. */
static bool set_labels(const struct process_config *process, struct error *err)
{
    OWNED_FD procfs = open("/proc", O_PATH | O_CLOEXEC);

    return procfs_set_labels(procfs, process, err);
}

static bool set_affinity(const char *cpus, struct error *err)
{
    return text_is_empty(cpus) || affinity_set(cpus, err);
}

/* Joining the mount namespace is not enough if the container has none of its own, or if its root is split and
 * so differs from the namespace's root. Then init's root is opened first and entered by chroot. The cgroup
 * namespace is joined later, once the process is in the cgroup. */
static bool join_container(struct setup *setup, const struct exec_target *exec_target, struct error *err)
{
    const unsigned later = 1U << NS_CGROUP | (setup->pid_namespace >= 0 ? 1U << NS_PID : 0);
    const bool may_be_split = setup->plan->engine_may_write && setup->plan->backend == BACKEND_NATIVE;
    const bool own_mounts = config_makes_namespace(setup->config, NS_MOUNT) && !may_be_split;
    OWNED_FD root =
        own_mounts ? -1
                   : open(arena_format(setup->arena, "/proc/%d/root", exec_target->pid), O_PATH | O_CLOEXEC);

    if (!namespace_join_process(exec_target->init, exec_target->pid, ~later, err))
        return false;
    if (!own_mounts && (fchdir(root) < 0 || chroot(".") < 0))
        return fail_errno(err, "enter the container's root");
    setup->root = open("/", O_PATH | O_CLOEXEC);
    return setup->root >= 0 || fail_errno(err, "open the container's root");
}

/* The cgroup namespace is opened now, because from inside a user namespace the /proc files of a non-dumpable
 * init, such as the reaper, cannot be opened. The other back ends do not need this namespace. */
static bool open_cgroup_namespace(struct setup *setup, pid_t pid, struct error *err)
{
    const char *path = arena_format(setup->arena, "/proc/%d/ns/cgroup", pid);
    const bool wanted = config_namespace(setup->config, NS_CGROUP) && setup->plan->backend == BACKEND_NATIVE;

    setup->cgroup_namespace = wanted ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    return !wanted || setup->cgroup_namespace >= 0 ||
           fail_errno(err, "open the container's cgroup namespace");
}

static bool open_pid_namespace(struct setup *setup, pid_t pid, struct error *err)
{
    setup->pid_namespace = open(arena_format(setup->arena, "/proc/%d/ns/pid", pid), O_RDONLY | O_CLOEXEC);
    return setup->pid_namespace >= 0 || fail_errno(err, "open the container's pid namespace");
}

static bool read_first_child(struct arena *arena, pid_t parent, uint64_t *child, struct error *err)
{
    const char *path = arena_format(arena, "/proc/%d/task/%d/children", parent, parent);
    struct bytes list;

    return file_read(arena, AT_FDCWD, path, MAX_CHILDREN_BYTES, &list, err) &&
           number_parse_u64(strsep(&list.data, " "), child);
}

/* Only the host's root can open the namespaces of the reaper, which is not dumpable. Its oldest child has the
 * same ones. The second reading shows that the pid had not passed to another process when it was opened. */
static int open_reapers_child(struct arena *arena, struct exec_target *target, struct error *err)
{
    uint64_t child = 0;
    uint64_t again = 0;
    OWNED_FD pidfd = read_first_child(arena, target->pid, &child, err) ? pidfd_for((pid_t)child) : -1;

    if (pidfd < 0 || !read_first_child(arena, target->pid, &again, err) || again != child)
        return fail_fd(err, "without root, an exec needs a container whose command is running");
    target->pid = (pid_t)child;
    return target->init = fd_take(&pidfd);
}

static bool enter(struct setup *setup, bool stays_beside, struct error *err)
{
    const struct process_config *process = setup->process;

    /* Only from outside the user namespace may a proxy init's descriptor be copied. */
    if (setup->plan->backend != BACKEND_NATIVE &&
        (setup->agent = pidfd_copy_descriptor(setup->launch->exec_target->init, PROXY_CONTROL_FD)) < 0)
        return fail_errno(err, "reach the container's agent");
    setup->sockets = setup->launch->exec_target->sockets;

    struct exec_target target = *setup->launch->exec_target;
    const char *namespace = arena_format(setup->arena, "/proc/%d/ns/user", target.pid);
    const bool goes_by_child = setup->rootless && setup->plan->backend == BACKEND_NATIVE &&
                               faccessat(AT_FDCWD, namespace, F_OK, AT_EACCESS) < 0 && errno == EACCES;
    OWNED_FD child = goes_by_child ? open_reapers_child(setup->arena, &target, err) : -1;
    return (!goes_by_child || child >= 0) && set_labels(process, err) &&
           set_affinity(process->exec_cpu_affinity.initial, err) &&
           open_cgroup_namespace(setup, target.pid, err) &&
           (!stays_beside || open_pid_namespace(setup, target.pid, err)) &&
           join_container(setup, &target, err);
}

bool exec_enter(struct setup *setup, struct error *err)
{
    return enter(setup, false, err);
}

bool exec_enter_beside(struct setup *setup, struct error *err)
{
    return enter(setup, true, err);
}

bool exec_enter_cgroup(const struct setup *setup, struct error *err)
{
    const struct cpu_affinity *affinity = &setup->process->exec_cpu_affinity;

    if (!cgroup_enter(&setup->cgroup_fds, err))
        return false;

    if (setup->cgroup_namespace >= 0 && setns(setup->cgroup_namespace, CLONE_NEWCGROUP) < 0)
        return fail_errno(err, "join the container's cgroup namespace");
    return text_is_empty(affinity->initial) ? affinity_set(affinity->final, err)
                                            : set_affinity(affinity->final, err);
}

bool exec_take_place(struct setup *setup, struct error *err)
{
    return workload_await_turn(setup, err) && exec_enter_cgroup(setup, err) &&
           (!config_namespace(setup->config, NS_USER) || credentials_become_root(err));
}

void exec_main(struct setup *setup)
{
    struct error err;
    const bool confined = exec_take_place(setup, &err) && workload_make_terminal(setup, &err) &&
                          workload_await_confinement(setup, &err) &&
                          scheduling_apply(setup->config, setup->process, &err) &&
                          workload_confine(setup, &err);

    if (!confined)
        message_fail(setup->channel, &err);
    workload_become(setup);
}
