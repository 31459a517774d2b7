/* Processes, identified by a pidfd or by a pid with its start time, so that a reused pid is never taken for
 * the original process. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <sys/prctl.h>
#include <sys/types.h>

struct process_id {
    int64_t pid;         /* 0 for none */
    uint64_t start_time; /* in clock ticks since boot */
};

/* Returns the kernel's boot ID, or NULL. A start time identifies a process only within one boot, so store
 * this with it. */
const char *boot_identify(struct arena *arena);

MUST_CHECK bool process_identify(pid_t pid, struct process_id *id, struct error *err);

/* Where the caller's code, data, stack, arguments and environment lie, and where its heap begins. */
MUST_CHECK bool process_read_own_layout(struct prctl_mm_map *layout, struct error *err);

/* Whether the pid still belongs to this process, even if only as a zombie. */
bool process_exists(struct process_id id);

/* Whether the process has begun to exit. If so, `*status` is set in the form that waitpid gives. */
bool process_is_exiting(pid_t pid, int *status);

/* Returns a pidfd, or -1. errno is then ESRCH if the process has ended, and another code if its state could
 * not be determined. */
int process_open(struct process_id id);

/* Returns true if the state cannot be determined, because callers destroy what a dead process left behind. */
bool process_is_alive(struct process_id id);

/* These set errno on failure. */
int pidfd_for(pid_t pid);
int pidfd_copy_descriptor(int pidfd, int fd);
bool pidfd_signal(int pidfd, int signal);
bool pidfd_queue(int pidfd, int signal, int value);

/* Whether the process has ended by the deadline. */
bool pidfd_await(int pidfd, int64_t deadline_ms);

/* Like fork, but the new process starts in the cgroup whose descriptor is `cgroup`, unless that is -1. With
 * fork_sibling it is a child of the caller's parent. */
pid_t fork_child(int cgroup);
pid_t fork_sibling(int cgroup);

/* Runs `work` in a child that shares the caller's memory and descriptors, and returns the child's pid once it
 * has exited. Reap it with __WALL. Returns -1 with errno set on failure. */
pid_t process_run_child(int (*work)(void *argument), void *argument, int flags);

/* Prepares a forked child that will run alongside its parent: sets its name, and closes every descriptor
 * except `kept`. An inherited descriptor could hold a lock, or keep a pipe's reader from seeing end of
 * file. */
MUST_CHECK bool process_become_helper(const char *name, const int *kept, size_t count, struct error *err);
