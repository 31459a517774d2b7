/* A pooled sandbox is made ahead of its task, runs that one task, and is destroyed. The process that creates
 * it is its warden, and can have no other sandbox. Until a task is assigned, it leaves nothing in the audit
 * log.
 */
#pragma once

#include "libcontainer-c/protocol/task.h"
#include "libcontainer-c/session/capture.h"

/* A tree that sandboxes are made from. */
struct base {
    const char *name;
    const char *rootfs, *image; /* both are NULL for the host base, which is the default root of `once` */
};

struct task_result {
    enum task_fate {
        TASK_ENDED,    /* there is an outcome, even if only that the program was not found */
        TASK_REFUSED,  /* the profile refuses the task */
        TASK_FAILED,   /* the task could not run, through a fault of runcage or the host */
        TASK_TOO_LATE, /* the sandbox is out of date, and nothing was done: another may take the task */
    } fate;
    bool ran;
    struct error error; /* why the task did not run, if `ran` is false */
    const char *execution;
    struct capture capture;
    const struct outcome *outcome; /* may be NULL */
    int artifacts;                 /* the directory that holds the artifacts that `outcome` lists */
};

struct pooled_sandbox;

/* `chosen` is an admission that has chosen its profile already. On failure this returns NULL, and leaves
 * nothing behind. */
struct pooled_sandbox *pooled_sandbox_create(struct arena *arena, const struct runtime *runtime,
                                             const struct admission *chosen, const struct base *base,
                                             struct error *err);

/* Keeps watch until `fd` is readable (true) or the sandbox has died. */
bool pooled_sandbox_await(struct pooled_sandbox *pooled, int fd);

/* The file that collects what the task writes to STDOUT_FILENO or STDERR_FILENO. It is the sandbox's. */
int pooled_sandbox_stream(const struct pooled_sandbox *pooled, int number);

/* Returns once the receipt is written. The execution is killed if `cancel` becomes readable. The result's
 * descriptors are the sandbox's. */
void pooled_sandbox_run(struct pooled_sandbox *pooled, const struct task *task, int cancel,
                        struct task_result *result);

void pooled_sandbox_destroy(struct pooled_sandbox *pooled);
