/* What the steps of a container's life share. */
#pragma once

#include "libcontainer-c/admission/admission.h"
#include "libcontainer-c/container.h"
#include "libcontainer-c/store.h"
#include "libcontainer-c/warden/warden.h"

/* One container, in the process that is its warden. */
struct execution {
    const struct create_options *options;
    bool detached;
    struct admission admission;
    struct container container;
    struct sandbox sandbox;
    struct warden warden;
    int cgroup_claim;
    int start_socket;
    bool failed;
};

/* launch.c: from a plan to a created container. On failure, what was made is still to be undone. */
MUST_CHECK bool execution_launch(struct execution *execution, struct error *err);

/* supervise.c */
MUST_CHECK bool execution_start(struct execution *execution, struct error *err);
void execution_serve_start(struct execution *execution);
MUST_CHECK bool execution_run_poststart(struct execution *execution, struct error *err);

/* Watches to the end, writes the receipt and delivers the output. Returns the exit status. */
int execution_see_out(struct execution *execution);

/* Ends and removes a container that could not be set up. */
void execution_abandon(struct execution *execution);

/* How one process tells another the result of a step. */
bool result_send(int fd, bool ok, const struct error *err);
MUST_CHECK bool result_receive(int fd, const char *sender, struct error *err);

/* status.c */
enum status container_status(const struct container *container);

/* If so, whatever is in a cgroup of its name now belongs to someone else. */
bool container_has_cleanly_ended(const struct container *container);

/* kill.c: returns once the container has no process left. */
MUST_CHECK bool container_stop(const struct container *container, struct error *err);

/* delete.c: removes all that the record names, once nothing runs and the container is locked. */
MUST_CHECK bool container_destroy(struct container *container, struct error *err);
