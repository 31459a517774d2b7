/* Reads a cgroup's counters, and reports when it runs out of memory. */
#include "libcontainer-c/linux/cgroup_files.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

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

uint64_t cgroup_read_refused_forks(const struct cgroup *cgroup)
{
    return counter(cgroup, "pids.events", "max");
}

uint64_t cgroup_read_tasks(const struct cgroup *cgroup)
{
    return counter(cgroup, "pids.current", NULL);
}

uint64_t cgroup_read_oom_kills(const struct cgroup *cgroup)
{
    return counter(cgroup, cgroup_is_v2(cgroup) ? "memory.events" : "memory.oom_control", "oom_kill");
}

struct cgroup_usage cgroup_read_usage(const struct cgroup *cgroup)
{
    const bool v2 = cgroup_is_v2(cgroup);
    struct cgroup_usage usage = {
        .peak_memory = counter(cgroup, v2 ? "memory.peak" : "memory.max_usage_in_bytes", NULL),
        .oom_kills = cgroup_read_oom_kills(cgroup),
        .refused_forks = cgroup_read_refused_forks(cgroup),
    };
    struct error err;

    if (!cgroup_read_cpu(cgroup, &usage.cpu_ns, &err))
        log_debug("%s", err.message);
    return usage;
}

uint64_t cgroup_memory_limit(const struct cgroup *cgroup)
{
    const uint64_t limit =
        counter(cgroup, cgroup_is_v2(cgroup) ? "memory.max" : "memory.limit_in_bytes", NULL);

    /* With no limit, v2 says "max", which reads as 0 here, and v1 gives a huge number. */
    return limit == 0 || limit > UINT64_C(1) << 62 ? UINT64_MAX : limit;
}

uint64_t cgroup_memory_in_use(const struct cgroup *cgroup)
{
    return counter(cgroup, cgroup_is_v2(cgroup) ? "memory.current" : "memory.usage_in_bytes", NULL);
}

bool cgroup_open_memory_alarm(const struct cgroup *cgroup, struct pollfd *alarm, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct cgroup_directory *directory = cgroup_directory_of(cgroup, "memory");
    const bool v2 = cgroup_is_v2(cgroup);

    if (!directory)
        return fail(err, "the host has no memory cgroup controller");

    OWNED_FD file = open(path_resolve(&arena, directory->path, v2 ? "memory.events" : "memory.oom_control"),
                         O_RDONLY | O_CLOEXEC);
    *alarm = (struct pollfd){.fd = v2 || file < 0 ? fd_take(&file) : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                             .events = v2 ? POLLPRI : POLLIN};
    if (alarm->fd < 0)
        return fail_errno(err, "watch the memory of %s", directory->path);
    cgroup_reset_memory_alarm(alarm);
    return v2 || file_set(AT_FDCWD, path_resolve(&arena, directory->path, "cgroup.event_control"),
                          arena_format(&arena, "%d %d", alarm->fd, file), err);
}

void cgroup_reset_memory_alarm(const struct pollfd *alarm)
{
    char discarded[256];

    (void)lseek(alarm->fd, 0, SEEK_SET);
    (void)!read(alarm->fd, discarded, sizeof discarded);
}

bool cgroup_die_together(const struct cgroup *cgroup, struct pollfd *alarm, struct error *err)
{
    return cgroup_is_v2(cgroup) ? cgroup_write(cgroup, "memory.oom.group", err, "1")
                                : cgroup_open_memory_alarm(cgroup, alarm, err);
}

static bool is_at_limit(struct cgroup_directory directory)
{
    /* The kernel charges in batches, so usage stops a little short of the limit. */
    enum { SLACK = 1 << 20 };
    const struct cgroup alone = {.directories = {&directory, 1, 0}};

    return cgroup_memory_in_use(&alone) + SLACK >= cgroup_memory_limit(&alone);
}

bool cgroup_caused_memory_alarm(const struct cgroup *cgroup)
{
    OWNED_ARENA arena = {0};
    struct cgroup_directory directory = *cgroup_directory_of(cgroup, "memory");
    bool caused = is_at_limit(directory);

    while (caused && strlen(directory.path) > strlen(directory.mount)) {
        directory.path = path_parent(&arena, directory.path);
        caused = !is_at_limit(directory);
    }
    return caused;
}
