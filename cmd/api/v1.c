#include "cmd/api/v1.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/unix_message.h"
#include "cmd/api/exchange.h"
#include "cmd/api/head.h"
#include "cmd/api/launcher.h"
#include "cmd/api/task_json.h"
#include "cmd/api/tenants.h"

#include <errno.h>
#include <poll.h>

static struct api_credential key_of(const struct request *request)
{
    return credential_of(CREDENTIAL_KEY, head_api_key(request));
}

/* The launcher's answer must be waiting. */
static void pass_answer_on(struct request *request, const char *type)
{
    OWNED_FD file = -1;
    struct api_answer answer;

    if (unix_receive(request->channel, &answer, sizeof answer, &file) != sizeof answer) {
        respond_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is closing this connection");
    } else if (file >= 0) {
        if (answer.start != NO_SANDBOX)
            respond_header(request, "Runcage-Start", answer.start == WARM_START ? "warm" : "cold");
        respond_with_file(request, launcher_status(&answer), type, fd_take(&file));
        service_send(request->channel, &(struct api_request){.kind = API_DELIVERED},
                     sizeof(struct api_request), -1);
    } else if (answer.kind == ANSWER_DONE) { /* This process had no descriptor free to receive the file. */
        respond_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "the result could not be read back");
    } else {
        respond_error(request, launcher_status(&answer), "%s", answer.error.message);
    }
}

/* Returns a file in memory, or -1. */
static int pack_task(struct bytes body, string_list bases, uint32_t *base, struct api_answer *failure)
{
    OWNED_ARENA arena = {0};
    struct task task;
    const bool valid = task_read(&arena, body, bases, &task, base, &failure->error);

    failure->kind = valid ? ANSWER_FAILED : ANSWER_MALFORMED;
    return valid ? file_in_memory("task", task_pack(&arena, &task), &failure->error) : -1;
}

static bool submit(struct request *request, struct bytes body)
{
    const bool takes_turn = body.length > MAX_BYTES_PARSED_AT_ONCE;
    struct api_request execution = {API_EXECUTE, .credential = key_of(request)};
    struct api_answer failure = {.kind = ANSWER_CANCELLED};
    OWNED_FD task = -1;

    if (takes_turn)
        tenant_take_turn(request->tenant);
    if (!takes_turn || request_wait(request, -1, 0, 0) != WAIT_ABANDONED)
        task = pack_task(body, request->bases, &execution.base, &failure);
    if (takes_turn)
        tenant_end_turn(request->tenant);
    request_free_body(request);
    if (task < 0) {
        respond_error(request, launcher_status(&failure), "%s", failure.error.message);
        return false;
    }
    service_send(request->channel, &execution, sizeof execution, task);
    return true;
}

/* On the Unix socket a caller with no key is known by its uid, which saves asking the launcher. */
static bool identify(struct request *request)
{
    struct api_answer answer;

    if (!request->over_tcp && !head_api_key(request))
        return true;
    if (!launcher_identify(request->channel, key_of(request), &answer)) {
        respond_error(request, launcher_status(&answer), "%s", answer.error.message);
        return false;
    }
    request->tenant = answer.tenant;
    return true;
}

/* The launcher kills the execution of a client whose channel ends. */
static void post_execution(struct request *request)
{
    struct bytes body;

    if (!identify(request))
        return;
    connection_set_on_stop(exchange_of(request)->connection, STOP_WHEN_DONE);
    if (!request_read_all(request, JSON_MAX_BYTES, &body) || !submit(request, body))
        return;
    if (request_wait(request, request->channel, POLLIN, NEVER) == WAIT_READY)
        pass_answer_on(request, JSON_TYPE);
    else
        (void)shutdown(request->channel, SHUT_RDWR);
}

/* The launcher answers at once, so a client that has shut its sending side is still waited for. */
static void ask(struct request *request, enum api_request_kind kind, const char *type)
{
    const struct api_request question = {kind, .credential = key_of(request)};

    service_send(request->channel, &question, sizeof question, -1);
    (void)TEMP_FAILURE_RETRY(poll(&(struct pollfd){request->channel, POLLIN, 0}, 1, -1));
    pass_answer_on(request, type);
}

static void get_health(struct request *request)
{
    ask(request, API_HEALTH, JSON_TYPE);
}

static void get_metrics(struct request *request)
{
    ask(request, API_METRICS, "text/plain; version=0.0.4");
}

const struct route own_routes[] = {
    {"POST", "/v1/executions", .serve = post_execution},
    {"GET", "/healthz", .serve = get_health},
    {"GET", "/metrics", .serve = get_metrics},
    {0},
};
