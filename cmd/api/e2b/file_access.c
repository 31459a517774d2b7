#include "cmd/api/e2b/file_access.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "cmd/api/launcher.h"

#include <limits.h>
#include <string.h>

static bool check_path(const char *path, struct error *err)
{
    if (text_is_empty(path))
        return fail(err, "the path is missing");
    if (strlen(path) >= PATH_MAX)
        return fail(err, "the path is longer than %d bytes", PATH_MAX - 1);
    return text_is_utf8(path, strlen(path)) || fail(err, "the path is not UTF-8");
}

bool words_add_path(struct arena *arena, string_list *words, const char *path, struct error *err)
{
    if (!check_path(path, err))
        return false;

    const bool is_relative = *path != '/' && !text_equal(path, "~") && !text_starts_with(path, "~/");
    LIST_PUSH(arena, *words, arena_format(arena, "%s%s", is_relative ? "~/" : "", path));
    return true;
}

/* The operation does not start in the user's home, so that it works even if that has been removed. */
struct session_request operation_request(string_list words, const char *user)
{
    return (struct session_request){.ask = ASK_OPERATE, .args = words, .user = user, .cwd = "/"};
}

static int open_link(struct request *request, bool writes, struct envd_failure *failure)
{
    const char *path = request_query(request, "path");
    const char *expiry = request_query(request, "signature_expiration");
    struct signed_link link = {.path = path ? path : "",
                               .user = request_query(request, "username"),
                               .signature = request_query(request, "signature"),
                               .writes = writes,
                               .expiry.set = expiry != NULL};
    struct api_answer answer;
    struct error err;

    *failure =
        (struct envd_failure){400, RPC_INVALID_ARGUMENT, "signature_expiration must be a whole number"};
    if (expiry && !number_parse_i64(expiry, &link.expiry.value))
        return -1;
    if (*link.path && !check_path(link.path, &err)) {
        failure->message = arena_strdup(request->arena, err.message);
        return -1;
    }

    const int warden = launcher_open_link(request->channel, &link, request->address.sandbox, &answer);
    if (warden < 0)
        *failure = envd_failure_of_answer(request->arena, &answer);
    return warden;
}

int files_open(struct request *request, bool writes)
{
    struct envd_failure failure = {401, RPC_UNAUTHENTICATED,
                                   "the request has no signature, and names no sandbox in E2b-Sandbox-Id"};
    const int warden = request_query(request, "signature") ? open_link(request, writes, &failure)
                       : request->address.sandbox          ? envd_open(request, &failure)
                                                           : -1;

    if (warden < 0)
        envd_respond_failure(request, failure);
    return warden;
}

bool files_ask(struct request *request, int warden, string_list words, bool has_stdin)
{
    const char *user = request_query(request, "username");
    struct session_request question = operation_request(words, text_is_empty(user) ? DEFAULT_USER : user);
    struct error err;

    question.has_stdin = has_stdin;
    if (session_ask(warden, &question, &err))
        return true;
    respond_error(request, 500, "%s", err.message);
    return false;
}

bool files_receive(struct request *request, int warden, struct session_message *message)
{
    if (request_wait(request, warden, POLLIN, NEVER) != WAIT_READY)
        return false;
    session_receive(warden, message);
    if (message->kind != SESSION_END || message->end.status == SESSION_DONE)
        return true;
    envd_respond_end(request, &message->end);
    return false;
}
