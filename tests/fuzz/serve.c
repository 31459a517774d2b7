/* What a client sends to `serve`, over a real socket. An input that starts with "{" is the body of a POST. */
#include "tests/fuzz/support/service.h"

#include "base/fd.h"

#include <event2/buffer.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

MUTATE_AS_JSON

static struct service service;

static int connect_to_service(void)
{
    static struct arena lasting;
    static struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (!service.front) {
        service_begin(&lasting, &service);
        service.settings.socket = scratch_path(&lasting, "socket");
        service.settings.socket_mode = 0600;
        text_format(address.sun_path, sizeof address.sun_path, "%s", service.settings.socket);
        require(http_open(&service, &err));
    }
    service.counters = (struct counters){0};

    const int client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    require(connect(client, (struct sockaddr *)&address, sizeof address) == 0);
    return client;
}

/* /metrics would tell the time that jobs took, which differs from one conversation to the next. */
static void turn_loop(void)
{
    service.counters.answered_ms = 0;
    require(event_base_loop(service.loop, EVLOOP_NONBLOCK) == 0);
}

static void settle(int client, struct evbuffer *heard)
{
    do
        turn_loop();
    while (service_answer_jobs(&service) || evbuffer_read(heard, client, -1) > 0);
}

static struct bytes converse(struct arena *arena, part_list pieces)
{
    struct evbuffer *heard = evbuffer_new();
    int client = connect_to_service();

    FOR_EACH (piece, pieces) {
        require(fd_write_all(client, piece->data, piece->length));
        settle(client, heard);
    }
    fd_close(&client);
    turn_loop();
    service_finish(&service);

    const struct bytes responses = exact_copy(arena, evbuffer_pullup(heard, -1), evbuffer_get_length(heard));
    evbuffer_free(heard);
    return responses;
}

static void post(struct arena *arena, struct bytes body)
{
    struct bytes request[] = {
        part_of_text(
            arena_format(arena, "POST /v1/executions HTTP/1.1\r\nContent-Length: %zu\r\n\r\n", body.length)),
        body};
    const struct bytes response = converse(arena, (part_list){request, COUNT_OF(request), 0});
    const char *answer = strstr(response.data, "\r\n\r\n");
    const struct json *root = NULL;

    require(text_starts_with(response.data, "HTTP/1.1 400 ") ||
            text_starts_with(response.data, "HTTP/1.1 403 "));
    require(answer && is_harmless_text(part_of_text(answer + 4)));
    require(json_parse(arena, "the response", part_of_text(answer + 4), JSON_STRICT, &root, &err));
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    if (input.data[0] == '{')
        post(arena, input);
    else
        require_same(converse(arena, (part_list){&input, 1, 0}), converse(arena, split_up(arena, input)));
}
