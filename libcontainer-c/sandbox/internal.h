/* What the files of this directory share, and no other may use. */
#pragma once

#include "libcontainer-c/sandbox/sandbox.h"

#define EXEC_NOT_STARTED "it could not be started"

/* process.c. Kills the process and, for init, all else in the sandbox. The result is always false. */
bool process_kill(struct process *process, const char *failure);
MUST_CHECK bool process_check_startable(const struct process *process, struct error *err);

/* Whether the init of the sandbox that an exec has entered is dead or dying. */
bool process_has_lost_init(const struct process *process);

/* Puts the error of a failed step in runc's words, which engines match on. The result is always false. */
bool process_explain_failure(const struct process *process, struct error *err);

/* caller.c */
MUST_CHECK bool check_io_options(const struct io_options *io, bool terminal, struct error *err);
MUST_CHECK bool hand_to_caller(struct process *process, struct error *err);

/* Writes the plan's notices. Once the caller has left, the log no longer reaches the container's stderr. */
void give_notices(const struct process *process, bool caller_has_left);

/* artifact_directories.c */
MUST_CHECK bool artifact_directory_open(struct process *init, struct error *err);

/* cgroup.c, in the order that the steps are taken. sandbox_choose_cgroup only chooses what the record is to
 * say. sandbox_finish_limits sets the CPU quota of a sandbox that had a kernel to boot. */
MUST_CHECK bool sandbox_choose_cgroup(struct sandbox *sandbox, struct error *err);
MUST_CHECK bool sandbox_create_cgroup(struct process *init, struct error *err);
MUST_CHECK bool sandbox_finish_limits(struct process *init, struct error *err);

/* network.c: two steps before the sandbox's namespaces are made, and two after. */
MUST_CHECK bool network_seal_joined(struct process *init, struct error *err);
MUST_CHECK bool gateway_prepare(struct process *init, struct error *err);
MUST_CHECK bool network_seal_new(struct process *init, struct error *err);
MUST_CHECK bool gateway_attach(struct process *init, struct error *err);

/* project.c, in the order that the steps are taken. They do nothing for a sandbox without a project. */
MUST_CHECK bool project_start(struct process *init, struct error *err);
MUST_CHECK bool project_open_upper(struct process *init, struct error *err);
void project_close(struct sandbox *sandbox);

/* changes.c. It comes between the outcome of an init that has a project, and its receipt. */
void changes_conclude(struct process *init);

/* held_secrets.c */
MUST_CHECK bool secrets_recall(const struct container *container, granted_list *secrets, struct error *err);

/* notify.c: admission plans the mount, and the launch makes its source. */
void notify_add_to_plan(struct sandbox *sandbox);
MUST_CHECK bool notify_make_directory(struct process *init, struct error *err);

/* receipt.c. receipt_write and receipt_announce cannot fail a container, and only warn. The receipt is empty
 * if none was written. */
struct bytes receipt_write(struct container *container);
void receipt_announce(const struct container *container, struct bytes receipt);

/* For a locked container whose warden is done or dead. Fails if it was started and still has no receipt. */
MUST_CHECK bool receipt_make_good(struct container *container, struct error *err);

/* run_result.c: lines about the artifacts that were skipped and the destinations that were denied. The
 * subject is an init that has ended. */
string_list run_remarks(struct arena *arena, const void *subject);

/* orphans.c: as containers_collect_garbage, but only for the few that one short read of the store shows. */
void orphans_glance(const struct runtime *runtime);
