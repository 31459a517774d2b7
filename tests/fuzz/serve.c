/* What a client sends to `serve`, over a real socket. An input that starts with "{" is the body of a POST. */
#include "tests/fuzz/support/service.h"

#include "base/fd.h"
#include "cmd/api/http.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

MUTATE_AS_JSON

/* Each piece costs a round of the loop, so a long input is only sent whole. */
enum { MAX_BYTES_SPLIT = 512 };

static struct http_server server = {.timeout_ms = 3600000, .bases = {(const char *[]){DEFAULT_BASE}, 1, 0}};

/* Returns the channel of a new connection, whose client is `*client`. */
static int connect_to_server(int *client)
{
    static int control = -1;
    OWNED_FD accepted = -1;

    if (control < 0) {
        mock_pair(SOCK_SEQPACKET, &control, &server.control);
        require(signal(SIGPIPE, SIG_IGN) != SIG_ERR && http_open(&server, &err));
    }
    mock_pair(SOCK_STREAM, client, &accepted);
    return mock_add_client(control, part_of_text("s"), accepted);
}

/* A hang-up takes a round to be noticed and another to be cleaned up, in which nothing shows from outside. */
static void settle(int client, int channel, struct buffer *heard)
{
    for (int quiet_rounds = 0; quiet_rounds < (client < 0 ? 4 : 1); quiet_rounds++) {
        char chunk[4096];

        http_step(&server, server.parser.busy);

        const ssize_t got = read(client, chunk, sizeof chunk);
        if (got > 0)
            buffer_add(heard, chunk, (size_t)got);
        if (mock_answer(channel) || got > 0 || server.resumed || server.parser.busy ||
            MHD_get_timeout(server.daemon, &(MHD_UNSIGNED_LONG_LONG){0}) == MHD_YES)
            quiet_rounds = -1;
    }
}

static struct bytes converse(struct arena *arena, part_list pieces)
{
    struct buffer heard = {0};
    int client = -1;
    OWNED_FD channel = connect_to_server(&client);

    settle(client, channel, &heard);
    FOR_EACH (piece, pieces) {
        require(fd_write_all(client, piece->data, piece->length));
        settle(client, channel, &heard);
    }
    fd_close(&client);
    settle(client, channel, &heard);
    require(TAILQ_EMPTY(&server.connections));

    const struct bytes all = buffer_take(&heard);
    const struct bytes responses = exact_copy(arena, all.data, all.length);
    free(all.data);
    return responses;
}

static void post(struct arena *arena, struct bytes body)
{
    struct bytes request[] = {
        part_of_text(arena_format(
            arena, "POST /v1/executions HTTP/1.1\r\nHost: x\r\nContent-Length: %zu\r\n\r\n", body.length)),
        body};
    const struct bytes response = converse(arena, (part_list){request, COUNT_OF(request), 0});
    const char *answer = strstr(response.data, "\r\n\r\n");
    const struct json *root = NULL;

    require(text_starts_with(response.data, "HTTP/1.1 400 ") ||
            text_starts_with(response.data, "HTTP/1.1 403 "));
    require(answer && is_harmless_text(part_of_text(answer + 4)));
    require(json_parse(arena, "the response", part_of_text(answer + 4), JSON_STRICT, &root, &err));
}

/* libmicrohttpd leaves out "100 Continue" if the body is there already, and may judge a malformed request
 * differently when it comes in pieces. But what it accepts whole must give the same responses in pieces. */
void fuzz_one(struct arena *arena, struct bytes input)
{
    if (input.data[0] == '{') {
        post(arena, input);
        return;
    }
    const struct bytes whole = converse(arena, (part_list){&input, 1, 0});
    if (input.length > MAX_BYTES_SPLIT)
        return;

    const struct bytes in_pieces = converse(arena, split_up(arena, input));
    const char *both = arena_format(arena, "%s%s", whole.data, in_pieces.data);

    if (whole.length > 0 && in_pieces.length > 0 && !strstr(both, " 100 Continue") && !strstr(both, "<html>"))
        require_same(whole, in_pieces);
}
