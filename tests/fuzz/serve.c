/* What a client sends to `serve`, over a real socket. An input that starts with "{" is the body of a POST to
 * /v1/executions. Any other is sent as it is, once as if over the Unix socket and once as if over TCP. */
#include "tests/fuzz/support/service.h"

#include "base/fd.h"
#include "cmd/api/buffer.h"
#include "cmd/api/http.h"
#include "libcontainer-c/protocol/link.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

MUTATE_AS_JSON

static struct http_server server = {.settings = {.timeout_ms = 3600000,
                                                 .bases = {(const char *[]){DEFAULT_BASE}, 1, 0},
                                                 .domain = "sandbox.test"}};

static void *run_server(void *unused)
{
    http_run(&server);
    return unused;
}

/* Returns the channel of a new connection, whose client is `*client`. */
static int connect_to_server(uid_t uid, int *client)
{
    static int control = -1;
    OWNED_FD accepted = -1;
    pthread_t thread;

    if (control < 0) {
        mock_pair(SOCK_SEQPACKET, &control, &server.control);
        require(signal(SIGPIPE, SIG_IGN) != SIG_ERR && http_open(&server, NULL, &err));
        require(pthread_create(&thread, NULL, run_server, NULL) == 0);
    }
    mock_pair(SOCK_STREAM, client, &accepted);
    return mock_add_client(control, uid, part_of_text("s"), accepted);
}

/* Returns false at the end of the responses. */
static bool listen_to_server(int client, struct buffer *heard)
{
    char chunk[4096];
    const ssize_t got = read(client, chunk, sizeof chunk);

    if (got > 0)
        buffer_add(heard, chunk, (size_t)got);
    return got > 0 || (got < 0 && errno == EAGAIN);
}

/* The server closes the channel once it has freed the connection, so a connection that is never freed shows
 * as a timeout. A client that shuts its sending side gives up its execution. */
static struct bytes converse(struct arena *arena, uid_t uid, struct bytes requests, bool shuts)
{
    struct buffer heard = {0};
    OWNED_FD client = -1;
    OWNED_FD channel = connect_to_server(uid, &client);

    for (size_t sent = 0; client >= 0 || channel >= 0;) {
        struct pollfd fds[] = {{client, sent < requests.length ? POLLIN | POLLOUT : POLLIN, 0},
                               {channel, POLLIN, 0}};

        if (shuts && sent == requests.length)
            (void)shutdown(client, SHUT_WR);
        (void)poll(fds, COUNT_OF(fds), -1);
        if (fds[0].revents & POLLOUT) {
            const ssize_t written = write(client, requests.data + sent, requests.length - sent);

            sent = written < 0 ? requests.length : sent + (size_t)written;
        }
        if (fds[0].revents && !listen_to_server(client, &heard))
            fd_close(&client);
        if (fds[1].revents && !mock_answer(channel))
            fd_close(&channel);
    }
    const struct bytes all = buffer_take(&heard);
    const struct bytes responses = exact_copy(arena, all.data, all.length);
    free(all.data);
    return responses;
}

static void post(struct arena *arena, struct bytes body)
{
    const char *head =
        arena_format(arena, "POST /v1/executions HTTP/1.0\r\nContent-Length: %zu\r\n\r\n", body.length);
    byte_list request = {0};

    bytes_append(arena, &request, head, strlen(head));
    bytes_append(arena, &request, body.data, body.length);

    const struct bytes response = converse(arena, 0, (struct bytes){request.items, request.count}, false);
    const char *answer = strstr(response.data, "\r\n\r\n");
    const struct json *root = NULL;
    require(text_starts_with(response.data, "HTTP/1.1 400 ") ||
            text_starts_with(response.data, "HTTP/1.1 403 "));
    require(answer && is_harmless_text(part_of_text(answer + 4)));
    require(json_parse(arena, "the response", part_of_text(answer + 4), JSON_STRICT, &root, &err));
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    static const uid_t callers[] = {0, NO_UID};

    if (input.data[0] == '{') {
        post(arena, input);
        return;
    }
    FOR_EACH_IN_ARRAY (uid, callers) {
        const struct bytes responses = converse(arena, *uid, input, true);

        require(responses.length == 0 || text_starts_with(responses.data, "HTTP/1.1 "));
        require(!strstr(responses.data, "the server gave no answer") || strstr(input.data, "gave"));
    }
}
