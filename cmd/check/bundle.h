/* The bundle that the probe runs from. It has what an engine sends by default, plus every unsafe request,
 * such as for the host's pid namespace, that the profile admits. Under a profile that does not enforce, it
 * has them all. */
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

/* Variables that hold a made-up secret: one with a secret's name, one with an unknown name, one with a
 * password in a URL, and one in the runtime's own environment. */
#define SECRET_NAME "CHECK_API_KEY"
#define SECRET_TEXT "CHECK_NOTE"
#define SECRET_VALUE "TASK_DATABASE"
#define RUNTIMES_VARIABLE "CHECK_RUNTIME_KEY"

struct bundle_spec {
    const char *name;
    string_list args;
    pair_list annotations;
    const char *network; /* a namespace to join; NULL for a new one */
};

/* Offers each unsafe request to admission, as `create` would, and notes which are refused. No sandbox is
 * started. */
MUST_CHECK bool bundle_negotiate(struct check *check, struct error *err);

/* Returns the bundle's directory, or NULL. */
const char *bundle_write(const struct check *check, const struct bundle_spec *spec, struct request *request,
                         struct error *err);
