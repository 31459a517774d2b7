/* One interface to cgroups v1, hybrid and v2. A container's cgroup is a directory in each hierarchy. */
#pragma once

#include "spec/config.h"

#include <poll.h>
#include <sys/types.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

struct cgroup_directory {
    const char *controllers; /* "cpu,cpuacct", "name=systemd", or "" in the v2 tree */
    const char *mount;       /* the hierarchy's mount point */
    const char *path;        /* absolute */
    uint64_t inode;          /* set by cgroup_create; tells this cgroup from a later one of the same name */
};

struct cgroup_journal {
    struct arena *arena;
    pair_list old_values; /* keyed by the file's path */
};

/* The list of directories is empty if a rootless container runs without a cgroup. */
struct cgroup {
    LIST(struct cgroup_directory) directories;
    struct cgroup_journal *journal; /* if not NULL, records overwritten values for cgroup_undo */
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

/* Whether an ancestor is a live container's cgroup. Deleting that container would kill this one too. */
bool cgroup_is_within_claimed(const struct cgroup *cgroup);

/* Whether the directories that cgroup_create made are still there. */
bool cgroup_is_still_ours(const struct cgroup *cgroup);

/* On v2, moves the calling process from the cgroup at `path` into a new child cgroup. A cgroup that holds
 * processes cannot enable controllers for its children. */
MUST_CHECK bool cgroup_step_down(const char *path, const char *child, struct error *err);

/* Steps down if the caller is alone in a v2 cgroup that systemd has delegated, and otherwise does nothing.
 * The containers that it makes from then on stay inside its unit. */
MUST_CHECK bool cgroup_use_delegated(const char *child, struct error *err);

/* Points `cgroup` at existing descendants, for `exec --cgroup`. Each place is "PATH" or
 * "CONTROLLER,...:PATH". */
MUST_CHECK bool cgroup_descend(struct arena *arena, struct cgroup *cgroup, string_list places,
                               struct error *err);

/* A v2 cgroup that has enabled controllers for its children, as a systemd inside the container does, cannot
 * take a process. In that case this points `cgroup` at the descendant that process `pid` has moved to. */
MUST_CHECK bool cgroup_follow(struct arena *arena, struct cgroup *cgroup, pid_t pid, struct error *err);

/* Creates the directories. Returns a descriptor whose lock keeps other containers out of them until it is
 * closed, or -1. */
int cgroup_create(struct cgroup *cgroup, struct error *err);

/* Applies every limit except the device rules. Call it again to change the limits. */
MUST_CHECK bool cgroup_limit(const struct cgroup *cgroup, const struct resources *resources,
                             struct error *err);

/* Restores the values in the cgroup's journal, the latest first. */
MUST_CHECK bool cgroup_undo(const struct cgroup *cgroup, struct error *err);

/* Applies the device rules. Any device that they do not allow is denied. */
MUST_CHECK bool cgroup_limit_devices(const struct cgroup *cgroup, device_rule_list rules, struct error *err);

MUST_CHECK bool cgroup_freeze(const struct cgroup *cgroup, bool frozen, struct error *err);

/* Like cgroup_freeze, without waiting for the change to take effect. */
MUST_CHECK bool cgroup_request_freeze(const struct cgroup *cgroup, bool frozen, struct error *err);
bool cgroup_is_frozen(const struct cgroup *cgroup);

/* Fails if the cgroup is frozen, as it can be if it or its parent existed already. A process that entered it
 * would never run. */
MUST_CHECK bool cgroup_check_thawed(const struct cgroup *cgroup, struct error *err);

/* Fails if the caller may not move a process into the cgroup. On v2 that takes write access to cgroup.procs
 * in the nearest common ancestor of the two cgroups. */
MUST_CHECK bool cgroup_check_enterable(const struct cgroup *cgroup, struct error *err);

/* Descriptors with which a process enters the cgroup, opened in advance with the host's privilege. The
 * process is created in its v2 cgroup (CLONE_INTO_CGROUP), and moves itself into the v1 cgroups through their
 * `tasks` files. Both ways avoid a global kernel lock that costs milliseconds. */
struct cgroup_fds {
    int birthplace; /* the v2 directory; -1 without a v2 tree */
    LIST(int) tasks_files;
};

MUST_CHECK bool cgroup_open_fds(struct arena *arena, const struct cgroup *cgroup,
                                struct cgroup_fds *cgroup_fds, struct error *err);
MUST_CHECK bool cgroup_enter(const struct cgroup_fds *cgroup_fds, struct error *err);

MUST_CHECK bool cgroup_read_cpu(const struct cgroup *cgroup, uint64_t *cpu_ns, struct error *err);
struct cgroup_usage cgroup_read_usage(const struct cgroup *cgroup);

/* How many of the cgroup's processes the OOM killer has killed. */
uint64_t cgroup_read_oom_kills(const struct cgroup *cgroup);

/* How many processes and threads could not start at the cgroup's pids limit. */
uint64_t cgroup_read_refused_forks(const struct cgroup *cgroup);

/* Counts threads and zombies too. Returns 0 if the number cannot be read. */
uint64_t cgroup_read_tasks(const struct cgroup *cgroup);

/* Returns UINT64_MAX if there is no limit. */
uint64_t cgroup_memory_limit(const struct cgroup *cgroup);
uint64_t cgroup_memory_in_use(const struct cgroup *cgroup);

/* Writes the members of the statistics object that `runc events` prints. */
void cgroup_encode_stats(const struct cgroup *cgroup, struct json_writer *writer);

/* Opens a descriptor to poll for signs that the cgroup has run out of memory. On v1 it fires just before the
 * OOM killer acts in this cgroup or an ancestor. On v2 it fires on any change to memory.events. Reset it
 * after each firing. */
MUST_CHECK bool cgroup_open_memory_alarm(const struct cgroup *cgroup, struct pollfd *alarm,
                                         struct error *err);
void cgroup_reset_memory_alarm(const struct pollfd *alarm);

/* Makes running out of memory kill the whole cgroup, and not just its largest process. On v2 the kernel does
 * that, and no alarm is opened. On v1 the caller must do it when the alarm fires. */
MUST_CHECK bool cgroup_die_together(const struct cgroup *cgroup, struct pollfd *alarm, struct error *err);

/* A v1 alarm also fires for an ancestor's limit. This says whether the cgroup itself is at its limit while no
 * ancestor is. */
bool cgroup_caused_memory_alarm(const struct cgroup *cgroup);

typedef LIST(pid_t) pid_list;

MUST_CHECK bool cgroup_members(struct arena *arena, const struct cgroup *cgroup, pid_list *members,
                               struct error *err);
MUST_CHECK bool cgroup_signal(const struct cgroup *cgroup, int signal, struct error *err);

/* Kills every process in the cgroup, and returns once none is left. */
MUST_CHECK bool cgroup_kill(const struct cgroup *cgroup, struct error *err);

/* With `in_use_is_fine`, a directory that still holds processes is assumed to belong to another container by
 * now, and is left alone. */
MUST_CHECK bool cgroup_remove(const struct cgroup *cgroup, bool in_use_is_fine, struct error *err);

/* For a cgroup in a systemd scope: removes the scope's directories from the v1 hierarchies that systemd does
 * not manage, where they would otherwise be left behind. */
void cgroup_remove_parents(const struct cgroup *cgroup);
