/* One interface to cgroups v1, hybrid and v2. A container's cgroup is a directory in each hierarchy. */
#pragma once

#include "spec/config.h"

#include <poll.h>
#include <sys/types.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

struct cgroup_directory {
    const char *controllers; /* "cpu,cpuacct", "name=systemd", or "" in the v2 tree */
    const char *mount;       /* the hierarchy's */
    const char *path;        /* absolute */
    uint64_t inode;          /* once it is ours; tells it from a later cgroup of the same name */
};

struct cgroup_journal {
    struct arena *arena;
    pair_list old_values; /* by file */
};

/* It has no directories where a rootless container runs without one. */
struct cgroup {
    LIST(struct cgroup_directory) directories;
    struct cgroup_journal *journal; /* NULL, or where writes note what they overwrite */
};

/* Counters since the cgroup was made. What the kernel does not count stays 0. */
struct cgroup_usage {
    uint64_t cpu_ns;
    uint64_t peak_memory;
    uint64_t oom_kills;
    uint64_t refused_forks;
};

extern const struct schema cgroup_schema;

/* Works out the directories without touching them. A relative path is taken from the caller's own cgroup. */
MUST_CHECK bool cgroup_locate(struct arena *arena, const char *path, struct cgroup *cgroup,
                              struct error *err);

bool cgroup_is_v2(const struct cgroup *cgroup);
bool cgroup_is_occupied(const struct cgroup *cgroup);

/* Whether a cgroup above it is a live container's, whose end would be this one's too. */
bool cgroup_is_within_claimed(const struct cgroup *cgroup);

/* Whether the directories that cgroup_create made are still there. */
bool cgroup_is_still_ours(const struct cgroup *cgroup);

/* On v2, moves the calling process from the cgroup at `path` into a new child, so that `path` may hand
 * controllers down. */
MUST_CHECK bool cgroup_step_down(const char *path, const char *child, struct error *err);

/* Steps down if the caller is alone in a v2 cgroup that systemd has delegated, and otherwise does nothing.
 * The containers that it makes from then on stay inside its unit. */
MUST_CHECK bool cgroup_use_delegated(const char *child, struct error *err);

/* The existing cgroups beneath this one that "PATH" or "CONTROLLER,...:PATH" name. */
MUST_CHECK bool cgroup_descend(struct arena *arena, struct cgroup *cgroup, string_list places,
                               struct error *err);

/* A v2 cgroup that hands controllers down, as it does under a systemd inside, can take no process. Then
 * this descends to where the process `pid` has moved. */
MUST_CHECK bool cgroup_follow(struct arena *arena, struct cgroup *cgroup, pid_t pid, struct error *err);

/* Makes the directories. The descriptor that it returns is a claim on them, which lasts until it is closed.
 */
int cgroup_create(struct cgroup *cgroup, struct error *err);

/* Everything but the devices. It may be called again, to change the limits. */
MUST_CHECK bool cgroup_limit(const struct cgroup *cgroup, const struct resources *resources,
                             struct error *err);

/* Puts back what the journal holds, the latest first. */
MUST_CHECK bool cgroup_undo(const struct cgroup *cgroup, struct error *err);

/* Whatever the rules do not allow is denied. */
MUST_CHECK bool cgroup_limit_devices(const struct cgroup *cgroup, device_rule_list rules, struct error *err);

MUST_CHECK bool cgroup_freeze(const struct cgroup *cgroup, bool frozen, struct error *err);

/* The same, without waiting for it to take effect. */
MUST_CHECK bool cgroup_request_freeze(const struct cgroup *cgroup, bool frozen, struct error *err);
bool cgroup_is_frozen(const struct cgroup *cgroup);

/* For a cgroup that was there before, or whose parent was: a process that entered it would never run. */
MUST_CHECK bool cgroup_check_thawed(const struct cgroup *cgroup, struct error *err);

/* In v2, moving a process takes the right to write to the lowest cgroup that holds both places. */
MUST_CHECK bool cgroup_check_enterable(const struct cgroup *cgroup, struct error *err);

/* A process gets into the v2 tree by being born there, and into the v1 trees by moving itself. Both
 * avoid a lock that costs milliseconds. The door is opened beforehand, with the host's privilege. */
struct cgroup_fds {
    int birthplace; /* -1 without a v2 tree */
    LIST(int) tasks_files;
};

MUST_CHECK bool cgroup_open_fds(struct arena *arena, const struct cgroup *cgroup,
                                struct cgroup_fds *cgroup_fds, struct error *err);
MUST_CHECK bool cgroup_enter(const struct cgroup_fds *cgroup_fds, struct error *err);

MUST_CHECK bool cgroup_read_cpu(const struct cgroup *cgroup, uint64_t *cpu_ns, struct error *err);
struct cgroup_usage cgroup_read_usage(const struct cgroup *cgroup);

/* How many of its processes the kernel has killed for lack of memory. */
uint64_t cgroup_read_oom_kills(const struct cgroup *cgroup);

/* UINT64_MAX for none. */
uint64_t cgroup_memory_limit(const struct cgroup *cgroup);
uint64_t cgroup_memory_in_use(const struct cgroup *cgroup);

/* The members of runc's statistics object. */
void cgroup_encode_stats(const struct cgroup *cgroup, struct json_writer *writer);

/* What to poll to learn that the cgroup may have run out of memory, and how to reset it. In v1 it fires just
 * before the kernel kills in this cgroup or one above it; in v2, on any change to the memory counters. */
MUST_CHECK bool cgroup_open_memory_alarm(const struct cgroup *cgroup, struct pollfd *alarm,
                                         struct error *err);
void cgroup_reset_memory_alarm(const struct pollfd *alarm);

/* Arranges for running out of memory to end all of the cgroup, not just its largest process. In v2 the
 * kernel sees to it, and the alarm stays closed. In v1 the caller must. */
MUST_CHECK bool cgroup_die_together(const struct cgroup *cgroup, struct pollfd *alarm, struct error *err);

/* After a v1 alarm: whether this cgroup is at its limit, and none above it is. */
bool cgroup_caused_memory_alarm(const struct cgroup *cgroup);

typedef LIST(pid_t) pid_list;

MUST_CHECK bool cgroup_members(struct arena *arena, const struct cgroup *cgroup, pid_list *members,
                               struct error *err);
MUST_CHECK bool cgroup_signal(const struct cgroup *cgroup, int signal, struct error *err);

/* Returns once no process is left. */
MUST_CHECK bool cgroup_kill(const struct cgroup *cgroup, struct error *err);

/* With `in_use_is_fine`, a directory that holds processes is taken to be someone else's by now. */
MUST_CHECK bool cgroup_remove(const struct cgroup *cgroup, bool in_use_is_fine, struct error *err);

/* For a cgroup in a systemd scope: the scope's own directories, in the v1 trees that systemd does not keep.
 */
void cgroup_remove_parents(const struct cgroup *cgroup);
