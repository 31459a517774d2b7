/* One interface to cgroups v1, hybrid and v2. A container's cgroup is a folder in each hierarchy. */
#pragma once

#include "spec/config.h"

struct cgroup_folder {
    const char *controllers; /* "cpu,cpuacct", "name=systemd", or "" in the v2 tree */
    const char *mount;       /* the hierarchy's */
    const char *path;        /* absolute */
    uint64_t inode;          /* once it is ours; tells it from a later cgroup of the same name */
};

struct cgroup {
    LIST(struct cgroup_folder) folders;
};

/* Counters since the cgroup was made. What the kernel does not count stays 0. */
struct cgroup_usage {
    uint64_t cpu_ns;
    uint64_t peak_memory;
    uint64_t oom_kills;
    uint64_t refused_forks;
};

extern const struct shape cgroup_shape;

/* Works out the folders without touching them. A relative path is taken from the caller's own cgroup. */
MUST_CHECK bool cgroup_locate(struct arena *arena, const char *path, struct cgroup *cgroup,
                              struct error *err);

bool cgroup_is_v2(const struct cgroup *cgroup);
bool cgroup_is_occupied(const struct cgroup *cgroup);

/* Makes the folders. The descriptor that it returns is a claim on them, which lasts until it is closed. */
int cgroup_create(struct cgroup *cgroup, struct error *err);

/* `resources->devices` is the whole list: whatever it does not allow is denied. */
MUST_CHECK bool cgroup_limit(const struct cgroup *cgroup, const struct resources *resources,
                             struct error *err);

/* A process gets into the v2 tree by being born there, and into the v1 trees by moving itself. Both
 * avoid a lock that costs milliseconds. The door is opened beforehand, with the host's privilege. */
struct cgroup_door {
    int birthplace; /* -1 without a v2 tree */
    LIST(int) tasks_files;
};

MUST_CHECK bool cgroup_open_door(struct arena *arena, const struct cgroup *cgroup, struct cgroup_door *door,
                                 struct error *err);
MUST_CHECK bool cgroup_enter(const struct cgroup_door *door, struct error *err);

MUST_CHECK bool cgroup_read_cpu(const struct cgroup *cgroup, uint64_t *cpu_ns, struct error *err);
struct cgroup_usage cgroup_read_usage(const struct cgroup *cgroup);

/* Arranges for running out of memory to end all of the cgroup, not just its largest process. In v2 the
 * kernel sees to it, and `*alarm` is -1. In v1 the caller must: `*alarm` becomes readable just before the
 * kernel kills in this cgroup or one above it, and cgroup_is_at_memory_limit tells which. */
MUST_CHECK bool cgroup_die_together(const struct cgroup *cgroup, int *alarm, struct error *err);
bool cgroup_is_at_memory_limit(const struct cgroup *cgroup);

MUST_CHECK bool cgroup_signal(const struct cgroup *cgroup, int signal, struct error *err);

/* Returns once no process is left. */
MUST_CHECK bool cgroup_kill(const struct cgroup *cgroup, struct error *err);

/* With `in_use_is_fine`, a folder that holds processes is taken to be someone else's by now. */
MUST_CHECK bool cgroup_remove(const struct cgroup *cgroup, bool in_use_is_fine, struct error *err);
