/* What the routes of envd's port share: the sandbox that a request addresses, and E2B's errors. */
#pragma once

#include "cmd/api/request.h"
#include "libcontainer-c/protocol/service.h"
#include "libcontainer-c/protocol/session.h"

/* Those of Connect's error codes that runcage gives. */
enum rpc_code {
    RPC_INVALID_ARGUMENT,
    RPC_UNAUTHENTICATED,
    RPC_PERMISSION_DENIED,
    RPC_NOT_FOUND,
    RPC_ALREADY_EXISTS,
    RPC_FAILED_PRECONDITION,
    RPC_RESOURCE_EXHAUSTED,
    RPC_DEADLINE_EXCEEDED,
    RPC_UNIMPLEMENTED,
    RPC_UNAVAILABLE,
    RPC_INTERNAL,
};

/* The status is for a plain route, and for a unary call. It is 502 only if the sandbox is gone or paused. */
struct envd_failure {
    unsigned status;
    enum rpc_code code;
    const char *message;
};

/* The one translation of a request's end into E2B's error. It covers the errno of a failed operation. */
struct envd_failure envd_failure_of(struct arena *arena, const struct session_end *end);

/* Likewise, of the launcher's refusal to open a sandbox. */
struct envd_failure envd_failure_of_answer(struct arena *arena, const struct api_answer *answer);

/* Returns a connection for one request to the sandbox that the request addresses and holds the access token
 * of, or -1. */
int envd_open(struct request *request, struct envd_failure *failure);

/* These answer a plain route, such as /files. */
void envd_respond_failure(struct request *request, struct envd_failure failure);
void envd_respond_end(struct request *request, const struct session_end *end);
