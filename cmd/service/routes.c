/* What each path does. docs/openapi.json describes the same. */
#include "cmd/service/http.h"

#include "base/text.h"
#include "cmd/service/task.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_READ_AT_ONCE = 65536 };

/* The file is mapped and not copied, so a large result does not grow the front. */
static struct evbuffer *body_of_report(int report)
{
    struct evbuffer *body = needed(evbuffer_new());
    const int copy = fcntl(report, F_DUPFD_CLOEXEC, 0);
    struct evbuffer_file_segment *file =
        copy < 0 ? NULL : evbuffer_file_segment_new(copy, 0, -1, EVBUF_FS_CLOSE_ON_FREE);

    /* On failure, the second call lets go of the segment itself. */
    if (file && evbuffer_add_file_segment(body, file, 0, -1) == 0) {
        evbuffer_file_segment_free(file);
        return body;
    }
    if (!file && copy >= 0)
        (void)close(copy);
    evbuffer_free(body);
    return NULL;
}

static void answer_execution(void *caller, const struct answer *answer)
{
    static const enum http_status statuses[] = {
        [ANSWER_ENDED] = HTTP_STATUS_OK,
        [ANSWER_MALFORMED] = HTTP_STATUS_BAD_REQUEST,
        [ANSWER_REFUSED] = HTTP_STATUS_FORBIDDEN,
        [ANSWER_FAILED] = HTTP_STATUS_INTERNAL_SERVER_ERROR,
        [ANSWER_BUSY] = HTTP_STATUS_TOO_MANY_REQUESTS,
    };
    struct connection *connection = caller;
    struct evbuffer *body = answer->report < 0 ? NULL : body_of_report(answer->report);

    connection->job = NULL;
    if (answer->report < 0)
        respond_with_error(connection, statuses[answer->kind], NULL, answer->error);
    else if (!body)
        respond_with_error(connection, statuses[ANSWER_FAILED], NULL, "the result could not be read back");
    else
        respond(connection, (struct response){
                                statuses[answer->kind], NULL,
                                answer->warm ? "Runcage-Start: warm\r\n" : "Runcage-Start: cold\r\n", body});
}

bool request_read(struct arena *arena, const struct service *service, struct bytes body, struct pool **pool,
                  struct bytes *packed, struct error *err)
{
    const char *base = DEFAULT_BASE;
    struct task task;

    if (!task_read(arena, body, &task, &base, err))
        return false;
    *packed = task_pack(arena, &task);
    *pool = pool_named(service, base);
    return *pool || fail(err, "the server has no base named \"%.200s\"", base);
}

/* To read a large body would hold up every other client, so a worker does that, in the tenant's turn. */
static void post_execution(struct connection *connection)
{
    OWNED_ARENA arena = {0};
    struct bytes task = {.length = evbuffer_get_length(connection->body)};
    struct pool *pool = NULL;
    struct error err;

    task.data = arena_alloc(&arena, task.length + 1, 1);
    evbuffer_remove(connection->body, task.data, task.length);
    if (task.length <= MAX_READ_AT_ONCE &&
        !request_read(&arena, connection->service, task, &pool, &task, &err)) {
        respond_with_error(connection, HTTP_STATUS_BAD_REQUEST, NULL, err.message);
        return;
    }
    connection->job =
        job_submit(connection->service, connection->tenant, pool, task, answer_execution, connection, &err);
    if (!connection->job)
        answer_execution(connection, &(struct answer){err.code == EAGAIN ? ANSWER_BUSY : ANSWER_FAILED,
                                                      err.message, -1, false});
}

static void get_health(struct connection *connection)
{
    struct error err;

    if (!health_check(connection->service, &err)) {
        respond_with_error(connection, HTTP_STATUS_SERVICE_UNAVAILABLE, NULL, err.message);
        return;
    }

    struct evbuffer *body = needed(evbuffer_new());
    evbuffer_add_printf(body, "{\"status\":\"ok\"}\n");
    respond(connection, (struct response){.status = HTTP_STATUS_OK, .body = body});
}

static void get_metrics(struct connection *connection)
{
    struct evbuffer *body = needed(evbuffer_new());

    metrics_print(connection->service, body);
    respond(connection,
            (struct response){.status = HTTP_STATUS_OK, .type = "text/plain; version=0.0.4", .body = body});
}

static const struct {
    const char *path;
    enum http_method method;
    void (*serve)(struct connection *connection);
} routes[] = {
    {"/v1/executions", HTTP_POST, post_execution},
    {"/healthz", HTTP_GET, get_health},
    {"/metrics", HTTP_GET, get_metrics},
};

void route(struct connection *connection)
{
    char allowed[32];

    connection->target[strcspn(connection->target, "?")] = '\0';
    FOR_EACH_IN_ARRAY (known, routes) {
        if (!text_equal(known->path, connection->target))
            continue;
        text_format(allowed, sizeof allowed, "Allow: %s\r\n", http_method_str(known->method));
        if (connection->parser.method == known->method)
            known->serve(connection);
        else
            respond_with_error(connection, HTTP_STATUS_METHOD_NOT_ALLOWED, allowed,
                               "that method is not allowed here");
        return;
    }
    respond_with_error(connection, HTTP_STATUS_NOT_FOUND, NULL, "there is no such path");
}
