/* Estimates what a workload has written since its files were last counted, from the free space of its disks.
 * Reading the free space takes microseconds, where a count can take seconds, but it reflects every writer on
 * the host. */
#pragma once

#include "libcontainer-c/storage/disk_places.h"

struct gauged_disk {
    int fd;
    dev_t device;
    bool keeps_floor;
    struct disk_usage used;
};

enum disk_room { ROOM_ENOUGH, ROOM_BELOW_FLOOR, ROOM_BELOW_HALF_FLOOR };

struct disk_gauge {
    LIST(struct gauged_disk) disks;
    const struct cgroup *cgroup;
    uint64_t cpu_ns;
    int64_t ran_ms; /* when the workload was last seen to use a CPU */

    /* The caller resets these two after each count, and each reading then moves them. */
    struct disk_usage at_most; /* as if the workload made every write and no deletion */
    struct disk_usage likely;  /* follows the disks' net change while the workload ran */

    enum disk_room room[DISK_RESOURCES]; /* on the fullest disk */
};

/* About the most that one CPU can write in a millisecond. */
extern const struct disk_usage disk_write_rate;

MUST_CHECK bool disk_gauge_open(struct arena *arena, const struct disk_places *places,
                                const struct cgroup *cgroup, struct disk_gauge *gauge, struct error *err);
MUST_CHECK bool disk_gauge_read(struct disk_gauge *gauge, struct error *err);
