/* A container's state as the OCI specification and runc report it, for `state`, `list` and hooks. */
#pragma once

#include "spec/schema.h"

enum status { STATUS_CREATING, STATUS_CREATED, STATUS_RUNNING, STATUS_PAUSED, STATUS_STOPPED };

extern const struct name status_names[];

struct state {
    const char *id;
    enum status status;
    int64_t pid; /* init's pid; 0 once the container has stopped */
    const char *bundle;
    const char *rootfs;
    const char *created;
    const char *owner;
    pair_list annotations;
};

/* What `state` and `list` print. */
void state_encode(const struct state *state, struct json_writer *writer);

/* The state that a hook reads. It has only the specification's fields, without runc's additions. */
struct bytes state_for_hooks(struct arena *arena, const struct state *state);

/* The message that goes to a seccomp agent together with the listener of process `pid`. `metadata` may be
 * NULL. */
struct bytes state_for_seccomp_agent(struct arena *arena, const struct state *state, int64_t pid,
                                     const char *metadata);

MUST_CHECK bool container_id_check(const char *id, struct error *err);
