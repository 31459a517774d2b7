/* What the container has inside: its mounts' sources, and a cgroup that counts its memory and pids. */
#include "cmd/vminit/vminit.h"

#include "base/fd.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define CGROUP_NAME "/workload"

enum { MEMORY_ALARM, PIDS_ALARM };

static void add_bind(struct job *job, struct handles *handles, struct mount mount, int source)
{
    mount.type = "bind";
    mount.source = mount.destination;
    mount.options.bind = true;
    mount.fact = handles->sources.count;
    LIST_PUSH(&job->arena, handles->sources, source);
    LIST_PUSH(&job->arena, job->plan.sandbox.config.mounts, mount);
}

/* Each of the host's mounts is a file system of its own in here, once a path has led into it. */
static int open_in_tree(struct arena *arena, int tree, const char *path, struct error *err)
{
    const int directory = rootfs_open(tree, arena_format(arena, "%s/.", path), err);

    return directory >= 0 || err->code != ENOTDIR ? directory : rootfs_open(tree, path, err);
}

/* A mount that a later one hides has no source. */
static bool open_sources(struct job *job, struct handles *handles, struct error *err)
{
    const mount_list planned = job->plan.sandbox.config.mounts;

    job->plan.sandbox.config.mounts = (mount_list){0};
    FOR_EACH (mount, planned) {
        const int source =
            mount->options.bind ? open_in_tree(&job->arena, handles->rootfs, mount->destination, err) : -1;

        if (!mount->options.bind)
            LIST_PUSH(&job->arena, job->plan.sandbox.config.mounts, *mount);
        else if (source >= 0)
            add_bind(job, handles, *mount, source);
        else if (err->code != ENOENT && err->code != ENOTDIR)
            return false;
    }
    return true;
}

static bool add_devices(struct job *job, struct handles *handles, struct error *err)
{
    for (const struct device *device = default_devices; device->path; device++) {
        const int node = open(device->path, O_PATH | O_CLOEXEC);

        if (node < 0)
            return fail_errno(err, "open the guest's %s", device->path);
        add_bind(job, handles, (struct mount){.destination = device->path}, node);
    }
    return true;
}

static bool add_network(struct job *job, struct handles *handles, struct error *err)
{
    struct error absent;
    OWNED_FD point = rootfs_open(handles->rootfs, RESOLVER_PLACE, &absent);
    OWNED_FD file = network_bring_up(err) ? network_make_resolver_file(handles->rootfs, err) : -1;

    if (file < 0)
        return false;

    /* A mount with a writer cannot be made read-only. */
    if (point >= 0)
        add_bind(job, handles,
                 (struct mount){.destination = RESOLVER_PLACE, .options.top.set = MOUNT_ATTR_RDONLY},
                 open(fd_link(file).path, O_PATH | O_CLOEXEC));
    return true;
}

bool container_limit(struct guest *guest, struct error *err)
{
    return native_backend.limit(-1, &guest->cgroup, &guest->first->plan.sandbox, err);
}

static bool make_cgroup(struct guest *guest, struct error *err)
{
    if (!cgroup_locate(&guest->arena, CGROUP_NAME, &guest->cgroup, err) ||
        cgroup_create(&guest->cgroup, err) < 0 || !container_limit(guest, err) ||
        (guest->first->plan.sandbox.out_of_memory == OOM_ENDS_SANDBOX &&
         !cgroup_die_together(&guest->cgroup, &guest->alarms[MEMORY_ALARM], err)) ||
        !cgroup_open_memory_alarm(&guest->cgroup, &guest->alarms[MEMORY_ALARM], err))
        return false;
    guest->alarms[PIDS_ALARM] =
        (struct pollfd){open(CGROUP_ROOT CGROUP_NAME "/pids.events", O_RDONLY | O_CLOEXEC), POLLPRI, 0};
    return guest->alarms[PIDS_ALARM].fd >= 0 || fail_errno(err, "watch the pids limit");
}

bool container_prepare(struct guest *guest, struct job *job, bool networked, struct handles *handles,
                       struct error *err)
{
    FOR_EACH_IN_ARRAY (joined, handles->namespaces)
        *joined = -1;
    handles->rootfs = open(TREE_PLACE, O_PATH | O_CLOEXEC);
    return make_cgroup(guest, err) && loopback_bring_up(err) && open_sources(job, handles, err) &&
           add_devices(job, handles, err) && (!networked || add_network(job, handles, err));
}

static void report(struct guest *guest, enum limit limit, enum job_note_kind kind)
{
    if (!(guest->caps_hit & 1U << limit))
        link_say(&guest->link, FRAME_NOTE, guest->first->id, &(struct job_note){.kind = kind},
                 sizeof(struct job_note));
    guest->caps_hit |= 1U << limit;
}

/* The kernel does not say whose process it has killed. */
static void report_kill_to_execs(struct guest *guest)
{
    FOR_EACH (job, guest->jobs)
        if (*job != guest->first && ((*job)->phase == JOB_STARTED || (*job)->phase == JOB_DEAD))
            link_say(&guest->link, FRAME_NOTE, (*job)->id, &(struct job_note){.kind = NOTE_OUT_OF_MEMORY},
                     sizeof(struct job_note));
}

/* At once, since a cap of the host's may end the machine at any moment. */
void container_report_caps(struct guest *guest)
{
    char events[512];

    FOR_EACH_IN_ARRAY (alarm, guest->alarms)
        (void)!pread(alarm->fd, events, sizeof events, 0);

    const struct cgroup_usage usage = cgroup_read_usage(&guest->cgroup);
    if (usage.oom_kills > 0)
        report(guest, LIMIT_MEMORY, NOTE_OUT_OF_MEMORY);
    if (usage.oom_kills > guest->oom_kills && guest->first->plan.sandbox.out_of_memory == OOM_ENDS_PROCESS)
        report_kill_to_execs(guest);
    guest->oom_kills = usage.oom_kills;
    if (usage.refused_forks > 0)
        report(guest, LIMIT_PIDS, NOTE_OUT_OF_PIDS);
}
