/* runc's verbs. A foreground `run` is sandbox_run. */
#pragma once

#include "libcontainer-c/sandbox/sandbox.h"

/* Leaves a warden behind, so `io.detach` must be set. */
MUST_CHECK bool container_create(const struct runtime *runtime, const struct create_options *options,
                                 struct error *err);

/* With `notify_socket`, waits for the container to say that it is ready, if it was created with a
 * NOTIFY_SOCKET. */
MUST_CHECK bool container_start(const struct runtime *runtime, const char *id, const char *notify_socket,
                                struct error *err);
MUST_CHECK bool container_set_paused(const struct runtime *runtime, const char *id, bool paused,
                                     struct error *err);
MUST_CHECK bool container_update(const struct runtime *runtime, const char *id,
                                 const struct resources *update, unsupported_list unsupported,
                                 struct error *err);

/* Writes JSON Lines to `out` until the container stops; with an interval of 0, its statistics once. */
MUST_CHECK bool container_events(const struct runtime *runtime, const char *id, int64_t interval_ms, int out,
                                 struct error *err);
MUST_CHECK bool container_exec(const struct runtime *runtime, const struct exec_options *options,
                               int *exit_status, struct error *err);
MUST_CHECK bool container_processes(struct arena *arena, const struct runtime *runtime, const char *id,
                                    pid_list *pids, struct error *err);

/* Fetches the guest's own table of processes, which is untrusted text, for a running container whose
 * processes the host does not see. For any other container, `table->data` is NULL. */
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
