/* Measures a cgroup's unreclaimable memory, and raises an alarm before it reaches the limit. */
#include "libcontainer-c/linux/cgroup_memory.h"

#include "base/fd.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/cgroup_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

bool cgroup_die_singly(const struct cgroup *cgroup, struct pollfd *alarm, struct error *err)
{
    return (!cgroup_is_v2(cgroup) || cgroup_write(cgroup, "memory.oom.group", err, "0")) &&
           cgroup_open_memory_alarm(cgroup, alarm, err);
}

static uint64_t sum_of_stats(const struct cgroup *cgroup, const char *first, const char *second,
                             const char *third)
{
    OWNED_ARENA arena = {0};
    struct bytes text;
    struct error unread;
    uint64_t sum = 0;

    if (!cgroup_read(&arena, cgroup, "memory.stat", &text, &unread))
        return 0;
    for (char *line; (line = strsep(&text.data, "\n"));) {
        const char *key = strsep(&line, " ");
        uint64_t value = 0;

        if ((text_equal(key, first) || text_equal(key, second) || text_equal(key, third)) && line &&
            number_parse_u64(line, &value))
            sum += value;
    }
    return sum;
}

/* The anonymous page counts include shared memory. v1 does not say how much kernel memory is reclaimable, so
 * kernel memory is left out there. */
uint64_t cgroup_memory_held(const struct cgroup *cgroup)
{
    if (!cgroup_is_v2(cgroup))
        return sum_of_stats(cgroup, "total_active_anon", "total_inactive_anon", "total_unevictable");

    const uint64_t used = cgroup_memory_in_use(cgroup);
    const uint64_t cached = sum_of_stats(cgroup, "active_file", "inactive_file", "slab_reclaimable");
    return used - MIN(cached, used);
}

static bool subscribe(const struct cgroup *cgroup, int events, const char *file, const char *arguments,
                      struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *directory = cgroup_directory_of(cgroup, "memory")->path;
    OWNED_FD watched = open(path_resolve(&arena, directory, file), O_RDONLY | O_CLOEXEC);

    return (watched >= 0 || fail_errno(err, "open %s/%s", directory, file)) &&
           file_set(AT_FDCWD, path_resolve(&arena, directory, "cgroup.event_control"),
                    arena_format(&arena, "%d %d %s", events, watched, arguments), err);
}

/* A v1 threshold counts the page cache too, so it may have been crossed long before the held memory gets
 * there, and would not fire again. A second threshold halfway to the limit covers a small cache. With a large
 * cache the kernel starts to reclaim by then, which fires the pressure event. */
static bool open_v1_alarm(const struct cgroup *cgroup, uint64_t level, struct pollfd *alarm,
                          struct error *err)
{
    OWNED_ARENA arena = {0};
    const uint64_t thresholds[] = {level, level + (cgroup_memory_limit(cgroup) - level) / 2};

    *alarm = (struct pollfd){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .events = POLLIN};
    if (alarm->fd < 0)
        return fail_errno(err, "eventfd");
    FOR_EACH_IN_ARRAY (threshold, thresholds)
        if (!subscribe(cgroup, alarm->fd, "memory.usage_in_bytes",
                       arena_format(&arena, "%" PRIu64, *threshold), err))
            return false;
    return subscribe(cgroup, alarm->fd, "memory.pressure_level", "low", err);
}

bool cgroup_open_level_alarm(const struct cgroup *cgroup, uint64_t level, uint64_t earlier,
                             struct pollfd *alarm, struct error *err)
{
    uint64_t high = 0;
    struct error unlimited;

    if (!cgroup_is_v2(cgroup))
        return open_v1_alarm(cgroup, level, alarm, err);

    /* If the engine has set a lower memory.high, it is kept, and raises the same alarm. */
    const bool engines_is_lower =
        cgroup_read_number(cgroup, "memory.high", NULL, &high, &unlimited) && high != earlier && high < level;
    return (engines_is_lower || cgroup_write(cgroup, "memory.high", err, "%" PRIu64, level)) &&
           cgroup_open_memory_alarm(cgroup, alarm, err);
}
