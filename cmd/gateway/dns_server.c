/* Reads DNS queries from the sandbox's UDP socket and TCP clients, answers them, and reports the denials. */
#include "cmd/gateway/dns_server.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "cmd/gateway/dns_message.h"
#include "cmd/gateway/supervisor.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/uio.h>

/* Each turn answers few queries, so that a flood cannot starve the connections. TURNS_TO_CATCH_UP turns
 * answer more queries than a socket's buffer can hold. */
enum { QUERIES_PER_TURN = 32, TURNS_TO_CATCH_UP = 64 };
enum { MAX_QUERY_BYTES = 1232, LENGTH_BYTES = 2, CLIENT_SECONDS = 10, ONE_LOOKUP_MS = 1000 };

struct dns_client {
    struct dns_server *server;
    struct event *event; /* NULL while this slot is free */
    uint8_t bytes[LENGTH_BYTES + MAX_QUERY_BYTES];
    size_t filled;
};

struct recent_denial {
    struct host_name name;
    uint16_t type;
    int64_t until_ms;
};

struct dns_server {
    struct event_base *loop;
    struct names *names;
    int datagrams, listener;
    struct dns_client clients[MAX_DNS_CLIENTS];
    struct recent_denial recent[16];
    size_t denials;
};

/* A program's lookup asks for both A and AAAA records, and should count as one denial. Returns whether this
 * answer is the second of such a pair. */
static bool completes_a_lookup(struct dns_server *server, const struct dns_answer *answer)
{
    const int64_t now = clock_now_ms();

    FOR_EACH_IN_ARRAY (recent, server->recent) {
        if (now < recent->until_ms && recent->type != answer->type &&
            text_equal(recent->name.text, answer->name.text)) {
            recent->until_ms = 0;
            return true;
        }
    }
    server->recent[server->denials++ % COUNT_OF(server->recent)] =
        (struct recent_denial){answer->name, answer->type, now + ONE_LOOKUP_MS};
    return false;
}

/* The denial is reported before the answer is sent, so that it is on record by the time that the workload
 * gives up and exits. */
static void answer_query(struct dns_server *server, const uint8_t *query, size_t length,
                         struct dns_answer *answer)
{
    dns_answer_query(server->names, query, length, answer);
    if (answer->denial != REASON_NONE && !completes_a_lookup(server, answer))
        supervisor_report_denied(&(struct destination){.is_name = true, .host = answer->name},
                                 answer->denial);
}

static void on_datagrams(int fd, short what, void *server)
{
    (void)what;
    for (int i = 0; i < QUERIES_PER_TURN; i++) {
        uint8_t query[MAX_QUERY_BYTES];
        struct sockaddr_storage sender;
        socklen_t size = sizeof sender;
        struct dns_answer answer;
        const ssize_t length = recvfrom(fd, query, sizeof query, 0, (struct sockaddr *)&sender, &size);

        if (length < 0)
            return;
        answer_query(server, query, (size_t)length, &answer);
        if (answer.length > 0)
            (void)sendto(fd, answer.bytes, answer.length, 0, (struct sockaddr *)&sender, size);
    }
}

static size_t bytes_wanted(const struct dns_client *client)
{
    return LENGTH_BYTES +
           (client->filled < LENGTH_BYTES ? 0 : (size_t)client->bytes[0] << 8 | client->bytes[1]);
}

/* Returns false when the client's connection is to be closed. */
static bool serve_client(struct dns_client *client, int fd)
{
    for (int i = 0; i < QUERIES_PER_TURN; i++) {
        if (bytes_wanted(client) > sizeof client->bytes)
            return false;

        const ssize_t got =
            recv(fd, client->bytes + client->filled, bytes_wanted(client) - client->filled, 0);
        if (got <= 0)
            return got < 0 && errno == EAGAIN;
        client->filled += (size_t)got;
        if (client->filled < bytes_wanted(client))
            continue;

        struct dns_answer answer;
        answer_query(client->server, client->bytes + LENGTH_BYTES, client->filled - LENGTH_BYTES, &answer);
        client->filled = 0;

        /* If the answer does not fit in the socket, the client is not reading its answers, and is dropped. */
        uint16_t prefix = htons((uint16_t)answer.length);
        const struct iovec parts[] = {{&prefix, sizeof prefix}, {answer.bytes, answer.length}};
        if (answer.length == 0 ||
            writev(fd, parts, COUNT_OF(parts)) != (ssize_t)(sizeof prefix + answer.length))
            return false;
    }
    return true;
}

static void on_client(int fd, short what, void *context)
{
    struct dns_client *client = context;

    if ((what & EV_READ) && serve_client(client, fd))
        return;
    event_free(client->event);
    client->event = NULL;
    fd_close(&fd);
}

static void on_listener(int listener, short what, void *context)
{
    struct dns_server *server = context;
    OWNED_FD fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    (void)what;
    FOR_EACH_IN_ARRAY (client, server->clients) {
        if (fd >= 0 && !client->event) {
            client->server = server;
            client->filled = 0;
            client->event = event_new(server->loop, fd_take(&fd), EV_READ | EV_PERSIST, on_client, client);
            event_add(client->event, &(struct timeval){.tv_sec = CLIENT_SECONDS});
        }
    }
}

struct dns_server *dns_server_start(struct event_base *loop, struct names *names, int datagrams, int listener)
{
    struct dns_server *server = arena_alloc(names->arena, 1, sizeof *server);

    *server = (struct dns_server){.loop = loop, .names = names, .datagrams = datagrams, .listener = listener};
    event_add(event_new(loop, datagrams, EV_READ | EV_PERSIST, on_datagrams, server), NULL);
    if (listener >= 0)
        event_add(event_new(loop, listener, EV_READ | EV_PERSIST, on_listener, server), NULL);
    return server;
}

void dns_server_catch_up(struct dns_server *server)
{
    for (int turn = 0; turn < TURNS_TO_CATCH_UP; turn++) {
        on_datagrams(server->datagrams, EV_READ, server);
        if (server->listener >= 0)
            on_listener(server->listener, EV_READ, server);
    }
    FOR_EACH_IN_ARRAY (client, server->clients)
        if (client->event)
            on_client(event_get_fd(client->event), EV_READ, client);
}
