#include "cmd/api/e2b/envd.h"

#include "cmd/api/launcher.h"

#include <errno.h>

struct translation {
    int cause;
    unsigned status;
    enum rpc_code code;
};

static const struct translation by_status[] = {
    {SESSION_INVALID, 400, RPC_INVALID_ARGUMENT},
    {SESSION_FORBIDDEN, 403, RPC_PERMISSION_DENIED},
    {SESSION_NO_PROCESS, 404, RPC_NOT_FOUND},
    {SESSION_NO_USER, 401, RPC_UNAUTHENTICATED},
    {SESSION_NO_PROGRAM, 400, RPC_INVALID_ARGUMENT},
    {SESSION_OVER_LIMIT, 429, RPC_RESOURCE_EXHAUSTED},
    {SESSION_PAUSED, 502, RPC_UNAVAILABLE},
    {SESSION_SANDBOX_GONE, 502, RPC_UNAVAILABLE},
    {0},
};

static const struct translation by_errno[] = {
    {ENOENT, 404, RPC_NOT_FOUND},
    {EEXIST, 409, RPC_ALREADY_EXISTS},
    {EINVAL, 400, RPC_INVALID_ARGUMENT},
    {EISDIR, 400, RPC_INVALID_ARGUMENT},
    {ELOOP, 400, RPC_INVALID_ARGUMENT},
    {ENAMETOOLONG, 400, RPC_INVALID_ARGUMENT},
    {ENOTDIR, 400, RPC_INVALID_ARGUMENT},
    {EBUSY, 400, RPC_FAILED_PRECONDITION},
    {ENOTEMPTY, 400, RPC_FAILED_PRECONDITION},
    {ETXTBSY, 400, RPC_FAILED_PRECONDITION},
    {EXDEV, 400, RPC_FAILED_PRECONDITION},
    {EREMOTE, 400, RPC_INVALID_ARGUMENT},
    {ENOTSUP, 400, RPC_FAILED_PRECONDITION},
    {ESTALE, 409, RPC_FAILED_PRECONDITION},
    {EMFILE, 429, RPC_RESOURCE_EXHAUSTED},
    {EOVERFLOW, 429, RPC_RESOURCE_EXHAUSTED},
    {EACCES, 403, RPC_PERMISSION_DENIED},
    {EPERM, 403, RPC_PERMISSION_DENIED},
    {EROFS, 403, RPC_PERMISSION_DENIED},
    {EDQUOT, 507, RPC_RESOURCE_EXHAUSTED},
    {EFBIG, 507, RPC_RESOURCE_EXHAUSTED},
    {ENOSPC, 507, RPC_RESOURCE_EXHAUSTED},
    {0},
};

static const struct translation by_answer[] = {
    {ANSWER_MALFORMED, 400, RPC_INVALID_ARGUMENT}, {ANSWER_UNAUTHENTICATED, 401, RPC_UNAUTHENTICATED},
    {ANSWER_REFUSED, 403, RPC_PERMISSION_DENIED},  {ANSWER_BUSY, 429, RPC_RESOURCE_EXHAUSTED},
    {ANSWER_NO_SANDBOX, 502, RPC_UNAVAILABLE},     {0},
};

static struct envd_failure translate(struct arena *arena, const struct translation *row, int cause,
                                     const char *reason)
{
    while (row->status != 0 && row->cause != cause)
        row++;
    if (row->status == 0)
        return (struct envd_failure){500, RPC_INTERNAL, arena_strdup(arena, reason)};

    /* The SDKs tell a sandbox that has ended from one that they cannot reach by these very words. */
    const char *lead = row->code == RPC_UNAVAILABLE ? "The sandbox was not found: " : "";
    return (struct envd_failure){row->status, row->code, arena_format(arena, "%s%s", lead, reason)};
}

struct envd_failure envd_failure_of(struct arena *arena, const struct session_end *end)
{
    if (end->status == SESSION_OPERATION)
        return translate(arena, by_errno, end->error.code, end->error.message);
    return translate(arena, by_status, (int)end->status, end->error.message);
}

struct envd_failure envd_failure_of_answer(struct arena *arena, const struct api_answer *answer)
{
    return translate(arena, by_answer, (int)answer->kind, answer->error.message);
}

int envd_open(struct request *request, struct envd_failure *failure)
{
    const struct api_credential token =
        credential_of(CREDENTIAL_ACCESS_TOKEN, request_header(request, "X-Access-Token"));
    struct api_answer answer;
    const int warden = launcher_open(request->channel, token, request->address.sandbox, 0, &answer);

    if (warden < 0)
        *failure = envd_failure_of_answer(request->arena, &answer);
    else
        request->tenant = answer.tenant;
    return warden;
}

void envd_respond_failure(struct request *request, struct envd_failure failure)
{
    respond_error(request, failure.status, "%s", failure.message);
}

void envd_respond_end(struct request *request, const struct session_end *end)
{
    envd_respond_failure(request, envd_failure_of(request->arena, end));
}
