/* A cgroup's counters, and notice of its running out of memory. */
#include "libcontainer-c/linux/cgroup_files.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"

#include <fcntl.h>
#include <sys/eventfd.h>

bool cgroup_read_cpu(const struct cgroup *cgroup, uint64_t *cpu_ns, struct error *err)
{
    if (!cgroup_is_v2(cgroup))
        return cgroup_read_number(cgroup, "cpuacct.usage", NULL, cpu_ns, err);
    if (!cgroup_read_number(cgroup, "cpu.stat", "usage_usec", cpu_ns, err))
        return false;
    *cpu_ns *= 1000;
    return true;
}

static uint64_t counter(const struct cgroup *cgroup, const char *file, const char *key)
{
    uint64_t value = 0;
    struct error err;

    if (!cgroup_read_number(cgroup, file, key, &value, &err))
        log_debug("%s", err.message);
    return value;
}

struct cgroup_usage cgroup_read_usage(const struct cgroup *cgroup)
{
    const bool v2 = cgroup_is_v2(cgroup);
    struct cgroup_usage usage = {
        .peak_memory = counter(cgroup, v2 ? "memory.peak" : "memory.max_usage_in_bytes", NULL),
        .oom_kills = counter(cgroup, v2 ? "memory.events" : "memory.oom_control", "oom_kill"),
        .refused_forks = counter(cgroup, "pids.events", "max"),
    };
    struct error err;

    if (!cgroup_read_cpu(cgroup, &usage.cpu_ns, &err))
        log_debug("%s", err.message);
    return usage;
}

bool cgroup_die_together(const struct cgroup *cgroup, int *alarm, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct cgroup_folder *folder = cgroup_folder_of(cgroup, "memory");

    *alarm = -1;
    if (cgroup_is_v2(cgroup))
        return cgroup_write(cgroup, "memory.oom.group", err, "1");
    if (!folder)
        return fail(err, "the host has no memory cgroup controller");

    OWNED_FD control = open(path_resolve(&arena, folder->path, "memory.oom_control"), O_RDONLY | O_CLOEXEC);
    *alarm = control < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (*alarm < 0)
        return fail_errno(err, "watch the memory of %s", folder->path);
    return file_set(AT_FDCWD, path_resolve(&arena, folder->path, "cgroup.event_control"),
                    arena_format(&arena, "%d %d", *alarm, control), err);
}

bool cgroup_is_at_memory_limit(const struct cgroup *cgroup)
{
    /* The kernel charges in batches, so usage stops a little short of the limit. */
    enum { SLACK = 1 << 20 };

    return counter(cgroup, "memory.usage_in_bytes", NULL) + SLACK >=
           counter(cgroup, "memory.limit_in_bytes", NULL);
}
