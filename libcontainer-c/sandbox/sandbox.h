/* A sandbox and the processes in it. Every process has the same lifecycle, in the process that is its warden:
 *
 *     admit -> process_launch -> process_start -> process_wait
 *
 * and process_abandon in place of the rest once a stage has failed. To launch a sandbox's first process, its
 * init, is to make the sandbox. runc's verbs (oci/), `once` and the pool (session/) are built on these calls.
 *
 * Any other process sees a sandbox only as a `struct container`, which is its entry in the state store. */
#pragma once

#include "libcontainer-c/admission/once.h"
#include "libcontainer-c/changes/changes.h"
#include "libcontainer-c/state/store.h"
#include "libcontainer-c/warden/warden.h"

/* How a process is connected to its caller. Each path may be NULL. */
struct io_options {
    bool detach;
    const int *stdio; /* under enforcement and with no terminal: three descriptors in place of our own */
    const char *console_socket;
    const char *pidfd_socket;
    const char *pid_file;
};

struct process;

/* What the warden of a foreground run does besides watching it. */
struct companion {
    bool (*prepare)(void *context, struct process *init, struct error *err); /* before the launch */

    /* This comes after the start. It keeps calling warden_watch, and returns when it has no more to do. */
    bool (*accompany)(void *context, struct process *init, struct error *err);

    void *context;
};

/* What becomes of the changes that a foreground run has made in its project. */
struct changes_wish {
    int patch; /* where to write them; -1 for nowhere */
    bool apply;
};

struct create_options {
    const char *id;
    const char *bundle;
    bool reuses_id;                  /* an earlier sandbox had this ID, and its warden may still be alive */
    const struct once_options *once; /* in place of a bundle; may be NULL */

    /* An admission that has chosen its profile already, so that the policy is not read again; may be NULL. */
    const struct admission *chosen;

    const struct companion *companion;  /* for sandbox_run; may be NULL */
    const struct changes_wish *changes; /* likewise; NULL discards them without a word */
    struct io_options io;
    struct request request;
    const char *listen_fd_names; /* may be NULL */
    bool keep;                   /* a foreground run leaves the stopped container in place */
};

struct exec_options {
    const char *id;
    struct io_options io;
    unsigned preserved_fds;
    string_list cgroups; /* the values of `exec --cgroup`: cgroups beneath the container's */
    bool ignore_paused;

    /* Fills in the process to run, given the container's own. */
    bool (*describe)(struct arena *arena, const void *context, const struct process_config *init,
                     struct process_config *process, unsupported_list *unsupported, struct error *err);
    const void *context;
};

struct sandbox {
    const struct runtime *runtime;
    struct container container;
    const struct sandbox_plan *plan;
    const struct profile *profile;

    /* The rest is known only to the warden of the sandbox's init. */
    const struct create_options *options;
    struct admission admission;
    struct inputs inputs;
    struct project_origin project_origin; /* what the snapshot that it starts from has kept of a project */
    struct admitted_project admitted_project;
    struct project *project; /* NULL if it has none, and before the launch */
    const char *slice;       /* the systemd slice that holds the container's scope, with the systemd driver */
    int cgroup_claim, ids_claim; /* locks, which keep other sandboxes out of this one's allocation */
    int layer_claim;             /* a lock, which keeps `gc` from a lasting sandbox's layer */
    int start_socket;            /* where a detached warden waits for `start`; -1 for none */
    bool refused;                /* the audit log has a refusal for this sandbox, in place of a receipt */
    struct bytes receipt;
    string_list change_lines; /* for the caller: what became of the changes in the project */
};

struct process {
    struct sandbox *sandbox;
    bool is_init;
    const struct process_plan *plan;
    const struct io_options *io;
    struct provenance *provenance;
    struct launch launch;
    struct backend_child child;
    struct warden warden;
    const char *failure;     /* the reason for an ending of "failed"; NULL while all is well */
    struct outcome *outcome; /* how the process ended; NULL until then */
};

/* Admission. The process points into the sandbox and into itself, so neither may be moved afterwards. */

/* Makes both objects safe to close and to abandon. `is_init` is left for admission to set. */
void sandbox_begin(struct sandbox *sandbox, struct process *process, struct arena *arena,
                   const struct runtime *runtime, const char *id);

/* Judges a bundle, or the options of `once`, as a new sandbox and its init. A refusal is logged. */
MUST_CHECK bool sandbox_admit(struct process *init, const struct create_options *options, struct error *err);

/* Opens a sandbox that is in the store, and judges a further process under the plan that was saved for it. */
MUST_CHECK bool sandbox_admit_exec(struct process *process, const struct exec_options *options,
                                   struct error *err);

/* Puts an admitted plan in force. For init it becomes the sandbox's too. */
void process_adopt_plan(struct process *process, const struct plan *plan);

/* Closes descriptors, and ends nothing. */
void process_close(struct process *process);
#define OWNED_PROCESS CLEANUP(process_close) struct process

/* The lifecycle. */

/* Returns when the process is confined, has found its program and waits to start it. */
MUST_CHECK bool process_launch(struct process *process, struct error *err);

/* Records the start, starts the clock and lets the program run. On failure the process is killed. */
MUST_CHECK bool process_start(struct process *process, struct error *err);

/* Watches to the end, records the ending and delivers the output. The ending is left in `outcome`. */
void process_wait(struct process *process);

/* Kills a process that could not be set up and records that. For init, it also removes the sandbox. */
void process_abandon(struct process *process);

/* Leaves a warden behind to take the process through its lifecycle, and returns once it is launched. An exec
 * is started by then, while init waits for a connection to START_SOCKET. */
MUST_CHECK bool process_detach(struct process *process, struct error *err);

/* After process_wait, for a sandbox that no engine will delete: tries once more to write a receipt that found
 * no room in the log. If that fails too, the sandbox must be left for `gc`. */
MUST_CHECK bool sandbox_settle_receipt(struct sandbox *sandbox, struct error *err);

/* After process_wait: removes everything but the receipt. */
MUST_CHECK bool sandbox_destroy(struct sandbox *sandbox, struct error *err);

/* A stage of the lifecycle is a table of steps, which ends with an empty row. */
struct lifecycle_step {
    bool (*take)(struct process *process, struct error *err);

    /* The receipt gets these words and not the error's own, which may quote an argument or a hook's output.
     */
    const char *failure;
};

/* Stops at the first step that fails, and copies that step's `failure` to the process, unless the step has
 * set a more exact one. */
MUST_CHECK bool process_take_steps(struct process *process, const struct lifecycle_step *steps,
                                   struct error *err);

/* The step that keeps the plan's secrets in the warden's memory for later execs, in place of any earlier
 * ones. */
MUST_CHECK bool secrets_hold(struct process *init, struct error *err);

/* The step that saves the plan in force, which later execs and updates are judged by. */
MUST_CHECK bool process_save_plan(struct process *init, struct error *err);

/* Begins a diff or an apply of the sandbox's project, in its warden or in a child of that. */
struct review sandbox_review(struct arena *arena, const struct process *init);

/* The whole lifecycle in one call, for `run` and `once`. */

/* Whether the command died of a Ctrl-C, and who else has heard of that. */
enum interrupt {
    INTERRUPT_NONE,
    INTERRUPT_SIGNALED, /* the terminal sent SIGINT to the caller's whole process group */
    INTERRUPT_RELAYED,  /* the key went to the command's own terminal, so the caller got no signal */
};

struct run_result {
    struct arena *arena; /* the caller sets this arena, in which `receipt` is allocated */
    int exit_status;
    enum interrupt interrupt;
    string_list change_lines; /* as in struct sandbox */

    /* The receipt's line in the audit log or, if that could not be written, its chief fields. It is empty if
     * the run was refused. */
    struct bytes receipt;
};

/* A new ID for a sandbox of `once` that the calling process is to run. */
const char *once_container_id(struct arena *arena);

/* The calling process is the warden. The result is filled in on failure too. A `once` whose receipt cannot be
 * written fails, and leaves its state for `gc`. */
MUST_CHECK bool sandbox_run(const struct runtime *runtime, const struct create_options *options,
                            struct run_result *result, struct error *err);

/* For an init that has ended or was abandoned. `failure` is why it could not start, or NULL. */
void run_result_fill(const struct process *init, const struct error *failure, struct run_result *result);

/* A sandbox as other processes see it. */

/* If the warden of an enforced sandbox has died, this also kills the sandbox, since nothing keeps its clock.
 */
enum status container_status(const struct container *container);

/* Whether the container has ended with a clean teardown. If so, whatever is in a cgroup of its name now
 * belongs to someone else. */
bool container_has_cleanly_ended(const struct container *container);

/* Returns once the container has no process left. */
MUST_CHECK bool container_stop(const struct container *container, struct error *err);

/* Stops the container, waits for its warden and removes it. It must not be locked. Without `force`, this
 * fails in place of discarding output that nobody has read. */
MUST_CHECK bool container_remove(struct container *container, bool force, struct error *err);

/* Logs the verdict's refusal, if it has one. A failure to log it is only a warning. */
void refusal_log(const struct provenance *provenance, const struct verdict *verdict);

/* Listens on the container's NOTIFY_SOCKET, for messages to pass on to the service manager. `*listener` is
 * left alone if the container or the caller has no such socket. */
MUST_CHECK bool notify_listen(const struct container *container, const char *managers_socket, int *listener,
                              struct error *err);

/* Reads one message from the listener, and says whether it was the one that ends the waiting. */
bool notify_pass_on(int listener, const char *managers_socket, int64_t main_pid);

/* Garbage. */

/* Deletes the containers of `once` whose warden is dead and those whose teardown failed, and writes the
 * records that are owed. It goes on after a failure, and reports the last. */
MUST_CHECK bool containers_collect_garbage(struct arena *arena, const struct runtime *runtime,
                                           string_list *removed, struct error *err);

/* Removes the layers of lasting sandboxes that the state store has lost, as it does in a reboot. */
MUST_CHECK bool layers_collect_garbage(struct arena *arena, string_list *removed, struct error *err);

/* Removes the directories in each profile's artifacts.dir that are older than its artifacts.keep. */
MUST_CHECK bool artifacts_collect_garbage(struct arena *arena, const struct policy *policy,
                                          string_list *removed, struct error *err);
