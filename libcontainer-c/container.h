/* The life of a container: what the verbs call. */
#pragma once

#include "libcontainer-c/runtime.h"
#include "spec/facts.h"
#include "spec/state.h"

struct create_options {
    const char *id;
    const char *bundle;
    const char *console_socket; /* may be NULL */
    const char *pid_file;       /* may be NULL */
    struct request request;
    bool keep; /* a foreground run leaves the stopped container in place */
};

/* Leaves a warden behind. */
MUST_CHECK bool container_create(const struct runtime *runtime, const struct create_options *options,
                                 struct error *err);

/* Creates, starts and deletes, with the calling process as the warden. */
MUST_CHECK bool container_run(const struct runtime *runtime, const struct create_options *options,
                              int *exit_status, struct error *err);

MUST_CHECK bool container_start(const struct runtime *runtime, const char *id, struct error *err);
MUST_CHECK bool container_kill(const struct runtime *runtime, const char *id, int signal, bool all,
                               struct error *err);
MUST_CHECK bool container_delete(const struct runtime *runtime, const char *id, bool force,
                                 struct error *err);
MUST_CHECK bool container_state(struct arena *arena, const struct runtime *runtime, const char *id,
                                struct state *state, struct error *err);

typedef LIST(struct state) state_list;

MUST_CHECK bool container_list(struct arena *arena, const struct runtime *runtime, state_list *states,
                               struct error *err);
