/* What the steps of a container's life share. */
#pragma once

#include "libcontainer-c/admission/admission.h"
#include "libcontainer-c/sandbox/sandbox.h"
#include "libcontainer-c/state/store.h"
#include "libcontainer-c/warden/warden.h"

/* One container, in the process that is its warden. */
struct execution {
    const struct runtime *runtime;
    const struct create_options *options;
    struct admission admission;
    struct container container;
    struct launch launch;
    struct backend_child sandbox;
    struct warden warden;
    struct inputs inputs;
    struct bytes receipt;
    const char *slice; /* under systemd */
    int cgroup_claim, ids_claim;
    int start_socket;
    const char *failure; /* for the receipt; NULL while all is well */
    bool refused;        /* and recorded as such, in place of a receipt */
    bool tightened;      /* a claim has lowered a limit that the sandbox was made with */
};

/* create.c */
void execution_begin(struct execution *execution, struct arena *arena, const struct runtime *runtime,
                     const struct create_options *options);
MUST_CHECK bool execution_admit(struct execution *execution, struct error *err);
void execution_close(struct execution *execution);

/* spare.c: takes out of an admitted plan what only a claim can give. */
void spare_vacate(struct execution *execution);

/* caller.c */
MUST_CHECK bool check_io_options(const struct io_options *io, bool terminal, struct error *err);
MUST_CHECK bool spawn_with_relay(struct launch *launch, struct warden *warden, const struct io_options *io,
                                 struct error *err);

/* Writes the plan's notices. Once the caller has left, the log no longer reaches the container's stderr. */
void give_notices(const struct warden *warden, bool caller_has_left);

/* `kind` is what a pidfd socket is told: "standard" for init, "setns" for an exec. */
MUST_CHECK bool hand_to_caller(struct warden *warden, const struct io_options *io, const char *kind,
                               struct error *err);

/* artifact_directories.c */
MUST_CHECK bool artifact_directory_open(struct execution *execution, struct error *err);

/* allot.c: first what the record is to say, then the cgroup itself. */
MUST_CHECK bool cgroup_plan(struct execution *execution, struct error *err);
MUST_CHECK bool sandbox_create_cgroup(struct execution *execution, struct error *err);

/* Once it is confined: the CPU quota of a sandbox that had a kernel to boot. */
MUST_CHECK bool cgroup_finish_limits(struct execution *execution, struct error *err);

/* connect.c: two steps before the container's namespaces are made, and two after. */
MUST_CHECK bool network_seal_joined(struct execution *execution, struct error *err);
MUST_CHECK bool gateway_prepare(struct execution *execution, struct error *err);
MUST_CHECK bool network_seal_new(struct execution *execution, struct error *err);
MUST_CHECK bool gateway_attach(struct execution *execution, struct error *err);

/* held_secrets.c */
MUST_CHECK bool secrets_hold(struct execution *execution, struct error *err);
MUST_CHECK bool secrets_recall(const struct container *container, struct sandbox_plan *plan,
                               struct error *err);

/* notify.c. `*listener` stays as it is where there is nothing to pass on. */
MUST_CHECK bool notify_add_to_plan(struct execution *execution, struct error *err);
MUST_CHECK bool notify_listen(const struct container *container, const char *managers_socket, int *listener,
                              struct error *err);

/* Reads one message, and says whether it was the one that ends the waiting. */
bool notify_pass_on(int listener, const char *managers_socket, int64_t main_pid);

/* launch.c: from a plan to a created container. On failure, what was made is still to be undone. */
MUST_CHECK bool execution_launch(struct execution *execution, struct error *err);

/* supervise.c */
MUST_CHECK bool execution_check_startable(const struct execution *execution, struct error *err);
MUST_CHECK bool execution_start(struct execution *execution, struct error *err);
void execution_serve_start(struct execution *execution);
MUST_CHECK bool execution_run_poststart(struct execution *execution, struct error *err);

/* Watches to the end, writes the receipt and delivers the output. Returns the exit status. */
int execution_see_out(struct execution *execution);

/* Ends and removes a container that could not be set up. */
void execution_abandon(struct execution *execution);

/* receipt.c. Neither can fail a container: they warn. The receipt is empty if none was written. */
struct bytes receipt_write(struct container *container);
void receipt_announce(const struct container *container, struct bytes receipt);

/* Puts it in the log, unless it is there. The record is still to be saved. */
MUST_CHECK bool receipt_append(struct container *container, struct bytes *receipt, struct error *err);

/* status.c */
enum status container_status(const struct container *container);

/* If so, whatever is in a cgroup of its name now belongs to someone else. */
bool container_has_cleanly_ended(const struct container *container);

/* kill.c: returns once the container has no process left. */
MUST_CHECK bool container_stop(const struct container *container, struct error *err);

/* delete.c: removes all that the record names, once nothing runs and the container is locked. */
MUST_CHECK bool container_destroy(struct container *container, struct error *err);
