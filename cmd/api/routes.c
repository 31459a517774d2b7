#include "cmd/api/routes.h"

#include "base/fd.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "cmd/api/task_json.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>

/* Nobody else is served while the loop parses a body, so a larger one goes to the parser's thread. */
enum { MAX_BYTES_PARSED_AT_ONCE = 65536 };

/* Takes over `file`, which is -1 if the answer is only an error. */
static void give_answer(struct http_connection *connection, const struct api_answer *answer, int file)
{
    static const unsigned statuses[] = {
        [ANSWER_DONE] = MHD_HTTP_OK,
        [ANSWER_MALFORMED] = MHD_HTTP_BAD_REQUEST,
        [ANSWER_REFUSED] = MHD_HTTP_FORBIDDEN,
        [ANSWER_BUSY] = MHD_HTTP_TOO_MANY_REQUESTS,
        [ANSWER_FAILED] = MHD_HTTP_INTERNAL_SERVER_ERROR,
        [ANSWER_UNHEALTHY] = MHD_HTTP_SERVICE_UNAVAILABLE,
    };
    static const struct pair headers[] = {
        [COLD_START] = {"Runcage-Start", "cold"}, [WARM_START] = {"Runcage-Start", "warm"}};

    if (file >= 0)
        http_respond_with_file(connection, statuses[answer->kind], headers[answer->start], file);
    else if (answer->kind == ANSWER_DONE) /* This process had no descriptor free to receive the file. */
        http_respond_with_error(connection, statuses[ANSWER_FAILED], (struct pair){0},
                                "the result could not be read back");
    else
        http_respond_with_error(connection, statuses[answer->kind], (struct pair){0}, answer->error.message);
}

void route_hear_launcher(struct http_connection *connection)
{
    OWNED_FD file = -1;
    struct api_answer answer;

    if (unix_receive(connection->channel, &answer, sizeof answer, &file) == sizeof answer)
        give_answer(connection, &answer, fd_take(&file));
    else
        http_drop(connection);
}

static void parse_body(struct parse *parse, string_list bases)
{
    OWNED_ARENA arena = {0};
    struct error *err = &parse->failure.error;
    struct task task;
    const bool valid = task_read(&arena, parse->body, bases, &task, &parse->base, err);

    parse->failure.kind = valid ? ANSWER_FAILED : ANSWER_MALFORMED;
    parse->task = valid ? file_in_memory("task", task_pack(&arena, &task), err) : -1;
    free(parse->body.data);
}

static void ask_launcher(struct http_connection *connection, struct api_request request, int task)
{
    service_send(connection->channel, &request, sizeof request, task);
    http_enter(connection, request.kind == API_EXECUTE ? EXECUTING : ASKING);
}

static void submit(struct http_connection *connection, const struct parse *parse)
{
    if (parse->task < 0)
        give_answer(connection, &parse->failure, -1);
    else
        ask_launcher(connection, (struct api_request){.kind = API_EXECUTE, .base = parse->base}, parse->task);
}

static void *parse_in_thread(void *context)
{
    struct http_server *server = context;

    parse_body(&server->parser.parse, server->bases);
    (void)eventfd_write(server->parser.finished, 1);
    return NULL;
}

static void start_next_parse(struct http_server *server)
{
    while (!server->parser.busy) {
        struct http_connection *next = NULL;
        struct http_connection *each = NULL;

        TAILQ_FOREACH (each, &server->connections, link)
            if (each->phase == PARSING && (!next || each->parse_turn < next->parse_turn))
                next = each;
        if (!next)
            return;
        server->parser.connection = next;
        server->parser.turn = next->parse_turn;
        server->parser.parse.body = buffer_take(&next->body);
        server->parser.busy = pthread_create(&server->parser.thread, NULL, parse_in_thread, server) == 0;
        if (!server->parser.busy) {
            free(server->parser.parse.body.data);
            give_answer(next,
                        &(struct api_answer){ANSWER_FAILED, .error.message = "no thread can be started"}, -1);
        }
    }
}

void route_hear_parser(struct http_server *server)
{
    struct http_connection *connection = server->parser.connection;

    (void)eventfd_read(server->parser.finished, &(eventfd_t){0});
    (void)pthread_join(server->parser.thread, NULL);
    server->parser.busy = false;
    if (connection && connection->phase == PARSING)
        submit(connection, &server->parser.parse);
    fd_close(&server->parser.parse.task);
    start_next_parse(server);
}

static void post_execution(struct http_connection *connection)
{
    if (connection->body.length > MAX_BYTES_PARSED_AT_ONCE) {
        /* A large body's turn comes after those of its own tenant's earlier bodies, and no other's. So a
         * tenant who sends many of them delays another by one or two. */
        struct http_server *server = connection->server;
        const struct http_connection *each = NULL;
        uint64_t last_turn = server->parser.turn;
        TAILQ_FOREACH (each, &server->connections, link)
            if (each->phase == PARSING && each->uid == connection->uid)
                last_turn = MAX(last_turn, each->parse_turn);
        connection->parse_turn = last_turn + 1;
        http_enter(connection, PARSING);
        start_next_parse(server);
        return;
    }
    struct parse parse = {.body = buffer_take(&connection->body)};
    parse_body(&parse, connection->server->bases);
    submit(connection, &parse);
    fd_close(&parse.task);
}

static const struct {
    const char *method, *path, *content_type;
    enum api_request_kind kind;
} routes[] = {
    {"POST", "/v1/executions", JSON_TYPE, API_EXECUTE},
    {"GET", "/healthz", JSON_TYPE, API_HEALTH},
    {"GET", "/metrics", "text/plain; version=0.0.4", API_METRICS},
};

void route_request(struct http_connection *connection, const char *method, const char *path)
{
    FOR_EACH_IN_ARRAY (route, routes) {
        if (!text_equal(route->path, path))
            continue;
        connection->content_type = route->content_type;
        if (!text_equal(route->method, method))
            http_respond_with_error(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
                                    (struct pair){"Allow", route->method}, "that method is not allowed here");
        else if (route->kind == API_EXECUTE)
            post_execution(connection);
        else
            ask_launcher(connection, (struct api_request){.kind = route->kind}, -1);
        return;
    }
    http_respond_with_error(connection, MHD_HTTP_NOT_FOUND, (struct pair){0}, "there is no such path");
}
