/* Processes, known by pidfd or by pid with start time, so that a reused pid is never mistaken. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <sys/prctl.h>
#include <sys/types.h>

struct process_id {
    int64_t pid;         /* 0 for none */
    uint64_t start_time; /* in clock ticks since boot */
};

/* A start time tells processes apart only within one boot. This names the present one; NULL if unknown. */
const char *boot_identify(struct arena *arena);

MUST_CHECK bool process_identify(pid_t pid, struct process_id *id, struct error *err);

/* Where the caller's code, data, stack, arguments and environment lie, and where its heap begins. */
MUST_CHECK bool process_read_own_layout(struct prctl_mm_map *layout, struct error *err);

/* Whether the pid is still this process's, even if only as a zombie. */
bool process_exists(struct process_id id);

/* Whether it has begun to exit, and if so with what status, in the form that waitpid gives. */
bool process_is_exiting(pid_t pid, int *status);

/* A pidfd; or -1, with ESRCH in errno if the process has ended, and another code if that cannot be told. */
int process_open(struct process_id id);

/* Also where that cannot be told, since much is done to what a dead process left. */
bool process_is_alive(struct process_id id);

/* These leave the cause of a failure in errno. */
int pidfd_for(pid_t pid);
int pidfd_copy_descriptor(int pidfd, int fd);
bool pidfd_signal(int pidfd, int signal);
bool pidfd_queue(int pidfd, int signal, int value);

/* Whether the process has ended by the deadline. */
bool pidfd_await(int pidfd, int64_t deadline_ms);

/* Like fork, but the child is our parent's, and starts in `cgroup` unless that is -1. */
pid_t fork_sibling(int cgroup);

/* Runs `work` in a child that has our memory and descriptors, and returns when it is done. The child is to be
 * reaped with __WALL. Failure is -1, with the cause in errno. */
pid_t process_run_child(int (*work)(void *argument), void *argument, int flags);

/* For a forked child that stays beside its parent: takes a name, and closes every descriptor but `kept`. Any
 * other would hold a lock, or keep a pipe from ending. */
MUST_CHECK bool process_become_helper(const char *name, const int *kept, size_t count, struct error *err);
