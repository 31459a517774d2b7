/* Estimates a workload's disk usage between two counts, from the change in its disks' free space. */
#include "libcontainer-c/storage/disk_gauge.h"

#include "base/clock.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/statfs.h>

/* The kernel adds a running thread's time to its cgroup only at each scheduler tick, so the figure can
 * lag. */
enum { CPU_LAG_MS = 10 };

const struct disk_usage disk_write_rate = {{8 << 20, 250}};

/* The floor is the free space that a workload must leave on a disk: a twentieth of the disk, but at most
 * this. */
static const struct disk_usage max_floor = {{1 << 30, 100000}};

static enum disk_room room_on(const struct statfs *status, enum disk_resource resource)
{
    const bool in_bytes = resource == DISK_BYTES;
    const int64_t size = in_bytes ? (int64_t)status->f_blocks * status->f_frsize : (int64_t)status->f_files;
    const int64_t available =
        in_bytes ? (int64_t)status->f_bavail * status->f_frsize : (int64_t)status->f_ffree;
    const int64_t floor = MIN(size / 20, max_floor.of[resource]);

    return available >= floor       ? ROOM_ENOUGH
           : available >= floor / 2 ? ROOM_BELOW_FLOOR
                                    : ROOM_BELOW_HALF_FLOOR;
}

bool disk_check_floor(int fd, struct error *err)
{
    struct statfs status;

    if (fstatfs(fd, &status) < 0)
        return fail_errno(err, "read the disk's free space");
    errno = ENOSPC;
    return (room_on(&status, DISK_BYTES) == ROOM_ENOUGH && room_on(&status, DISK_FILES) == ROOM_ENOUGH) ||
           fail_errno(err, "the rest of the disk is kept for the host");
}

/* `max_written_ms` is the longest that the workload can have spent writing since the last reading. */
static bool read_disk(struct disk_gauge *gauge, struct gauged_disk *disk, int64_t max_written_ms,
                      struct error *err)
{
    struct statfs status;

    if (fstatfs(disk->fd, &status) < 0)
        return fail_errno(err, "read the disk's free space");

    const int64_t block = status.f_frsize;
    const struct disk_usage size = {{(int64_t)status.f_blocks * block, (int64_t)status.f_files}};
    const struct disk_usage unused = {{(int64_t)status.f_bfree * block, (int64_t)status.f_ffree}};

    for (enum disk_resource resource = 0; resource < DISK_RESOURCES; resource++) {
        const int64_t change = size.of[resource] - unused.of[resource] - disk->used.of[resource];
        const int64_t max_written = max_written_ms * disk_write_rate.of[resource];
        const enum disk_room room = disk->keeps_floor ? room_on(&status, resource) : ROOM_ENOUGH;

        /* A fall in usage also raises the upper bound, because another process's deletion may hide what the
         * workload wrote at the same time. */
        gauge->at_most.of[resource] += change > 0 ? change : MIN(-change, max_written);
        gauge->likely.of[resource] = MAX(gauge->likely.of[resource] + MIN(change, max_written), 0);
        gauge->room[resource] = MAX(gauge->room[resource], room);
        disk->used.of[resource] += change;
    }
    return true;
}

bool disk_gauge_read(struct disk_gauge *gauge, struct error *err)
{
    const uint64_t before_ns = gauge->cpu_ns;
    const int64_t now = clock_now_ms();

    if (!cgroup_read_cpu(gauge->cgroup, &gauge->cpu_ns, err))
        return false;
    if (gauge->cpu_ns != before_ns)
        gauge->ran_ms = now;

    const int64_t ran_for_ms =
        now - gauge->ran_ms > CPU_LAG_MS ? 0 : (int64_t)((gauge->cpu_ns - before_ns) / 1000000) + CPU_LAG_MS;
    gauge->room[DISK_BYTES] = gauge->room[DISK_FILES] = ROOM_ENOUGH;
    FOR_EACH (disk, gauge->disks)
        if (!read_disk(gauge, disk, ran_for_ms, err))
            return false;
    return true;
}

/* A volume that has a tmpfs or a whole disk to itself keeps no floor: filling it gives the workload ENOSPC
 * and harms nobody else. */
bool disk_gauge_open(struct arena *arena, const struct disk_places *places, const struct cgroup *cgroup,
                     struct disk_gauge *gauge, struct error *err)
{
    *gauge = (struct disk_gauge){.cgroup = cgroup};
    FOR_EACH (place, places->list) {
        struct gauged_disk *disk = NULL;
        struct statfs status;

        if (fstatfs(place->fd, &status) < 0)
            return fail_errno(err, "examine %s", place->path);
        FOR_EACH (known, gauge->disks)
            if (known->device == place->device)
                disk = known;
        if (!disk) {
            LIST_PUSH(arena, gauge->disks, (struct gauged_disk){.fd = place->fd, .device = place->device});
            disk = &gauge->disks.items[gauge->disks.count - 1];
        }
        disk->keeps_floor |= place->is_layer || (place->charge == CHARGE_ALL && status.f_type != TMPFS_MAGIC);
    }
    if (!disk_gauge_read(gauge, err))
        return false;
    gauge->at_most = gauge->likely = places->usage;
    return true;
}
