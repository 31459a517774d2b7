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

/* The caller resets `at_most` and `likely` after each count, and each reading then moves them. */
struct disk_gauge {
    LIST(struct gauged_disk) disks;
    const struct cgroup *cgroup;
    uint64_t cpu_ns;
    int64_t ran_ms; /* when the workload was last seen to use a CPU */

    /* An upper bound on the workload's usage, as if it had made every write on the disks and no deletion. The
     * disk watcher uses it to decide when the files must be counted again. */
    struct disk_usage at_most;

    /* The best estimate of the workload's usage. It falls when the disks' usage falls, and rises by no more
     * than the workload could have written in the CPU time that it used. The disk watcher relies on it when a
     * count would come too late or cannot measure every file. */
    struct disk_usage likely;

    enum disk_room room[DISK_RESOURCES]; /* how the fullest disk's free space compares with its floor */
};

/* About the most that one CPU can write in a millisecond. */
extern const struct disk_usage disk_write_rate;

MUST_CHECK bool disk_gauge_open(struct arena *arena, const struct disk_places *places,
                                const struct cgroup *cgroup, struct disk_gauge *gauge, struct error *err);
MUST_CHECK bool disk_gauge_read(struct disk_gauge *gauge, struct error *err);

/* Fails with the code ENOSPC if the disk that holds this file has less free than the floor. */
MUST_CHECK bool disk_check_floor(int fd, struct error *err);
