/* The life of a container: what the verbs call. */
#pragma once

#include "libcontainer-c/admission/once.h"
#include "libcontainer-c/linux/cgroup.h"
#include "libcontainer-c/state/runtime.h"
#include "spec/facts.h"
#include "spec/state.h"

/* Each path may be NULL. */
struct io_options {
    bool detach;
    const int *stdio; /* under enforcement and with no terminal: three descriptors in place of our own */
    const char *console_socket;
    const char *pidfd_socket;
    const char *pid_file;
};

struct create_options {
    const char *id;
    const char *bundle;
    const struct once_options *once; /* in place of a bundle; may be NULL */
    const struct admission *chosen;  /* one that got as far as its profile, in place of reading the policy */
    struct io_options io;
    struct request request;
    const char *listen_fd_names; /* may be NULL */
    bool keep;                   /* a foreground run leaves the stopped container in place */
};

struct exec_options {
    const char *id;
    struct io_options io;
    unsigned preserved_fds;
    string_list cgroups; /* beneath the container's */
    bool ignore_paused;

    /* Fills in the process to run, given the container's own. */
    bool (*describe)(struct arena *arena, const void *context, const struct process_config *init,
                     struct process_config *process, unsupported_list *unsupported, struct error *err);
    const void *context;
};

/* Leaves a warden behind, so `io.detach` must be set. */
MUST_CHECK bool container_create(const struct runtime *runtime, const struct create_options *options,
                                 struct error *err);

/* Whether the command died of a Ctrl-C, and who else has heard of that. */
enum interrupt {
    INTERRUPT_NONE,
    INTERRUPT_SIGNALED, /* the terminal sent SIGINT to the caller's whole process group */
    INTERRUPT_RELAYED,  /* the key went to the command's own terminal, so the caller got no signal */
};

struct run_result {
    struct arena *arena; /* the caller's, for the receipt */
    int exit_status;
    enum interrupt interrupt;
    struct bytes receipt; /* its line in the audit log or, if that could not be written, its chief fields;
                             empty if the run was refused */
};

/* A new ID for a container of `once` that this process is to run. */
const char *once_container_id(struct arena *arena);

/* Creates, starts and deletes, with the calling process as the warden. The result is filled in on failure
 * too. A `once` whose receipt cannot be written fails, and leaves its state for `gc`. */
MUST_CHECK bool sandbox_run(const struct runtime *runtime, const struct create_options *options,
                            struct run_result *result, struct error *err);

MUST_CHECK bool container_exec(const struct runtime *runtime, const struct exec_options *options,
                               int *exit_status, struct error *err);
MUST_CHECK bool container_processes(struct arena *arena, const struct runtime *runtime, const char *id,
                                    pid_list *pids, struct error *err);

/* For a running container whose processes the host does not see: its own table of them, which is a
 * stranger's text. For any other, `table->data` is NULL. */
MUST_CHECK bool container_inner_processes(struct arena *arena, const struct runtime *runtime, const char *id,
                                          struct bytes *table, struct error *err);
MUST_CHECK bool container_kill(const struct runtime *runtime, const char *id, int signal, bool all,
                               struct error *err);
MUST_CHECK bool container_delete(const struct runtime *runtime, const char *id, bool force,
                                 struct error *err);
MUST_CHECK bool container_state(struct arena *arena, const struct runtime *runtime, const char *id,
                                struct state *state, struct error *err);

typedef LIST(struct state) state_list;

MUST_CHECK bool container_list(struct arena *arena, const struct runtime *runtime, state_list *states,
                               struct error *err);

/* Deletes the containers of `once` whose warden is dead and those whose teardown failed, and writes the
 * records that are owed. It goes on after a failure, and reports the last. */
MUST_CHECK bool containers_collect_garbage(struct arena *arena, const struct runtime *runtime,
                                           string_list *removed, struct error *err);

/* Removes the directories in each profile's artifacts.dir that are older than its artifacts.keep. */
MUST_CHECK bool artifacts_collect_garbage(struct arena *arena, const struct policy *policy,
                                          string_list *removed, struct error *err);
