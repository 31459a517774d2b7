/* What the sandbox is built from: its mounts' sources, and a cgroup that counts its memory and pids. */
#include "cmd/agent/native/native.h"

#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/backend/backend.h"
#include "libcontainer-c/linux/rootfs.h"
#include "libcontainer-c/protocol/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MEMORY_ALARM, PIDS_ALARM };

static void add_bind(struct arena *arena, struct native *native, struct mount mount, int source)
{
    mount.type = "bind";
    mount.source = mount.destination;
    mount.options.bind = true;
    mount.fact = native->handles.sources.count;
    LIST_PUSH(arena, native->handles.sources, source);
    LIST_PUSH(arena, native->plan.config.mounts, mount);
}

/* In a microVM each of the host's mounts is a file system of its own, once a path has led into it. */
static int open_in_tree(struct arena *arena, int tree, const char *path, struct error *err)
{
    const int directory = rootfs_open(tree, arena_format(arena, "%s/.", path), err);

    return directory >= 0 || err->code != ENOTDIR ? directory : rootfs_open(tree, path, err);
}

/* A mount that a later one hides has no source. */
static bool open_sources(struct arena *arena, struct native *native, struct error *err)
{
    const mount_list planned = native->plan.config.mounts;

    native->plan.config.mounts = (mount_list){0};
    FOR_EACH (mount, planned) {
        const int source =
            mount->options.bind ? open_in_tree(arena, native->handles.rootfs, mount->destination, err) : -1;

        if (!mount->options.bind)
            LIST_PUSH(arena, native->plan.config.mounts, *mount);
        else if (source >= 0)
            add_bind(arena, native, *mount, source);
        else if (err->code != ENOENT && err->code != ENOTDIR)
            return false;
    }
    return true;
}

static bool add_devices(struct arena *arena, struct native *native, struct error *err)
{
    for (const struct device *device = default_devices; device->path; device++) {
        const int node = open(device->path, O_PATH | O_CLOEXEC);

        if (node < 0)
            return fail_errno(err, "open %s", device->path);
        add_bind(arena, native, (struct mount){.destination = device->path}, node);
    }
    return true;
}

static bool add_network(struct arena *arena, struct native *native, struct error *err)
{
    struct error absent;
    OWNED_FD point = rootfs_open(native->handles.rootfs, RESOLVER_PLACE, &absent);
    OWNED_FD file = network_bring_up(err) ? network_make_resolver_file(native->handles.rootfs, err) : -1;

    if (file < 0)
        return false;

    /* A mount with a writer cannot be made read-only. */
    if (point >= 0)
        add_bind(arena, native,
                 (struct mount){.destination = RESOLVER_PLACE, .options.top.set = MOUNT_ATTR_RDONLY},
                 open(fd_link(file).path, O_PATH | O_CLOEXEC));
    return true;
}

bool container_limit(const struct native *native, struct error *err)
{
    return native_backend.limit(-1, &native->cgroup, &native->plan, err);
}

/* Only cgroup v2 announces a refused fork. On v1 it is seen when a process ends. */
static bool make_cgroup(struct agent *agent, struct error *err)
{
    struct native *native = agent->state;
    struct cgroup *cgroup = &native->cgroup;
    struct pollfd *alarms = agent->alarms;

    if (!cgroup_locate(&agent->arena, native->plan.config.cgroups_path, cgroup, err) ||
        cgroup_create(cgroup, err) < 0 || !container_limit(native, err) ||
        (native->plan.out_of_memory == OOM_ENDS_SANDBOX && cgroup_is_v2(cgroup) &&
         !cgroup_die_together(cgroup, &alarms[MEMORY_ALARM], err)) ||
        !cgroup_open_memory_alarm(cgroup, &alarms[MEMORY_ALARM], err))
        return false;
    if (!cgroup_is_v2(cgroup))
        return true;

    const char *events = arena_format(&agent->arena, "%s/pids.events", cgroup->directories.items[0].path);
    alarms[PIDS_ALARM] = (struct pollfd){open(events, O_RDONLY | O_CLOEXEC), POLLPRI, 0};
    return alarms[PIDS_ALARM].fd >= 0 || fail_errno(err, "watch the pids limit");
}

bool container_prepare(struct agent *agent, bool networked, struct error *err)
{
    struct native *native = agent->state;

    FOR_EACH_IN_ARRAY (joined, native->handles.namespaces)
        *joined = -1;
    native->handles.rootfs = open(".", O_PATH | O_CLOEXEC);
    return make_cgroup(agent, err) && open_sources(&agent->arena, native, err) &&
           add_devices(&agent->arena, native, err) && (!networked || add_network(&agent->arena, native, err));
}

/* One kill can end only one command, so each is taken as the reason for one SIGKILL. A shell whose child was
 * killed passes that status on. */
static void claim_kill(struct native *native, struct process *command)
{
    const int status = command->status;
    const uint64_t next = MAX(native->claimed_kills, command->kills_before) + 1;

    if (command->phase != PROCESS_DEAD || command->killed_by_host || command->caps_hit ||
        next > native->oom_kills ||
        (WIFEXITED(status) ? WEXITSTATUS(status) != 128 + SIGKILL : WTERMSIG(status) != SIGKILL))
        return;
    native->claimed_kills = next;
    process_report_cap(command, LIMIT_MEMORY);
}

/* A hit is reported at once, since a cap of the host's may end a microVM at any moment. */
void container_check_caps(struct agent *agent)
{
    struct native *native = agent->state;
    char events[512];

    if (!agent->first || agent->first->pid <= 0)
        return;
    cgroup_reset_memory_alarm(&agent->alarms[MEMORY_ALARM]);
    (void)!pread(agent->alarms[PIDS_ALARM].fd, events, sizeof events, 0);

    const struct cgroup_usage usage = cgroup_read_usage(&native->cgroup);
    const bool has_killed = usage.oom_kills > native->oom_kills;

    /* The kernel does not say whose process it has killed, so every exec that runs is told. */
    FOR_EACH (process, agent->processes)
        if (has_killed && (*process == agent->first ||
                           (native->plan.out_of_memory == OOM_ENDS_PROCESS && !(*process)->is_requested &&
                            (*process)->phase > PROCESS_WAITING && (*process)->phase < PROCESS_REPORTED)))
            process_report_cap(*process, LIMIT_MEMORY);
    native->oom_kills = usage.oom_kills;
    FOR_EACH (process, agent->processes)
        if ((*process)->is_requested)
            claim_kill(native, *process);
    if (usage.refused_forks > 0)
        process_report_cap(agent->first, LIMIT_PIDS);

    /* On cgroup v1 the kernel kills only the largest process. */
    if (has_killed && native->plan.out_of_memory == OOM_ENDS_SANDBOX)
        process_signal_group(agent->first, SIGKILL);
}

/* Init cannot finish dying until the agent has reaped the other processes. */
void container_tear_down(struct agent *agent)
{
    const struct native *native = agent->state;
    struct error err;

    if (!agent->first)
        return;
    process_signal_group(agent->first, SIGKILL);
    fd_close(&agent->spawner);
    while (waitpid(-1, NULL, 0) > 0)
        continue;
    if (!cgroup_remove(&native->cgroup, false, &err))
        log_warning("%s", err.message);
}
