/* The bundle that the probe runs from: what an engine sends by default, and every wish for more that the
 * profile admits. So under a profile that does not enforce, it is a permissive one. */
#pragma once

#include "cmd/check/check.h"

/* Where the sandbox would find what the bundle binds. */
#define SHARED_PLACE "/shared"
#define PROC_PLACE "/host-proc"
#define STAGE_PLACE "/host-run"
#define SOCKET_PLACE "/host-socket"
#define TERMINAL_PLACE "/host-terminal"
#define STORE_PLACE "/host-store"
#define TOKEN_PLACE "/var/run/secrets/kubernetes.io/serviceaccount"
#define OTHER_TOKEN_PLACE "/token"

/* Each holds a made-up secret: by its name, by its value, and in the runtime's own environment. */
#define SECRET_NAME "CHECK_API_KEY"
#define SECRET_TEXT "CHECK_NOTE"
#define SECRET_VALUE "TASK_DATABASE"
#define RUNTIMES_VARIABLE "CHECK_RUNTIME_KEY"

struct bundle_order {
    const char *name;
    string_list args;
    pair_list annotations;
    const char *network; /* a namespace to join; NULL for a new one */
};

/* Puts each wish to the profile, as `create` would, and notes those that it refuses. Runs nothing. */
MUST_CHECK bool bundle_negotiate(struct check *check, struct error *err);

/* Returns the bundle's directory, or NULL. */
const char *bundle_write(const struct check *check, const struct bundle_order *order, struct request *request,
                         struct error *err);
