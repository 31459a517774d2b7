/* What a workload sends through the gateway, and in a second section what the server or a proxy says. What
 * passes is read again here, by a grammar that allows one spelling of everything. */
#include "tests/fuzz/support/fuzz.h"

#include "base/fd.h"
#include "cmd/gateway/inspection.h"
#include "cmd/gateway/proxy.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>

#define KEY_LINE "Authorization: Bearer made-up-key"

static const struct destination destination = {.is_name = true, .host = {"api.example"}, .port = 443};

struct reading {
    struct arena *arena;
    struct bytes rest;
    struct evbuffer *meaning; /* the same, without the bounds of chunks */
};

static const char *take_line(struct reading *reading)
{
    const size_t length = strcspn(reading->rest.data, "\r\n");
    const char *line = arena_strndup(reading->arena, reading->rest.data, length);

    require(text_starts_with(reading->rest.data + length, "\r\n"));
    reading->rest = (struct bytes){reading->rest.data + length + 2, reading->rest.length - length - 2};
    return line;
}

static void take_content(struct reading *reading, size_t length)
{
    evbuffer_add(reading->meaning, reading->rest.data, length);
    reading->rest = (struct bytes){reading->rest.data + length, reading->rest.length - length};
}

static void take_chunks(struct reading *reading)
{
    for (size_t length = 1; length > 0 && reading->rest.length > 0;) {
        const char *size = take_line(reading);

        length = strtoul(size, NULL, 16);
        require(text_equal(size, arena_format(reading->arena, "%zx", length)));
        require(length <= reading->rest.length);
        take_content(reading, length);
        require(!*take_line(reading));
    }
}

static bool is_field(const char *line, const char *name)
{
    return strncasecmp(line, name, strlen(name)) == 0 && line[strlen(name)] == ':';
}

static void check_request_line(const char *line)
{
    const char *target = strchr(line, ' ');
    const char *version = target ? strchr(target + 1, ' ') : NULL;

    require(target && (text_equal(version, " HTTP/1.1") || text_equal(version, " HTTP/1.0")));
    require(!text_starts_with(line, "CONNECT "));
    require(target[1] == '/' || target[1] == '*' || strncasecmp(target, " http://api.example", 19) == 0 ||
            strncasecmp(target, " https://api.example", 20) == 0);
}

/* Returns whether the request asks for an upgrade. */
static bool take_request(struct reading *reading, bool keyed)
{
    static const char *const spellings[] = {"api.example", "api.example.", "api.example:443",
                                            "api.example.:443"};
    size_t hosts = 0, right_hosts = 0, keys = 0, framings = 0, length = 0;
    bool chunked = false, upgrades = false, closes = false;
    const char *line = take_line(reading);

    check_request_line(line);
    for (; *line; line = take_line(reading)) {
        evbuffer_add_printf(reading->meaning, "%s\n", line);
        require(*line != ' ' && *line != '\t');
        hosts += is_field(line, "Host");
        FOR_EACH_IN_ARRAY (spelling, spellings)
            right_hosts += is_field(line, "Host") && strcasecmp(line + strlen("Host: "), *spelling) == 0;
        keys += is_field(line, "Authorization");
        require(!keyed || !is_field(line, "Authorization") || text_equal(line, KEY_LINE));
        framings += is_field(line, "Content-Length") || is_field(line, "Transfer-Encoding");
        chunked |= text_equal(line, "Transfer-Encoding: chunked");
        closes |= text_equal(line, "Connection: close");
        upgrades |= is_field(line, "Upgrade");
        if (is_field(line, "Content-Length"))
            length = strtoul(line + strlen("Content-Length: "), NULL, 10);
    }
    require(hosts == 1 && right_hosts == 1 && framings <= 1 && (!keyed || keys == 1));

    /* A body that a server could take for a request is the last thing that it gets. */
    const bool hides_request =
        memmem(reading->rest.data, MIN(length, reading->rest.length), " HTTP/1.1\r\n", 11);
    require(!hides_request || (closes && reading->rest.length <= length));
    if (chunked)
        take_chunks(reading);
    else
        take_content(reading, MIN(length, reading->rest.length));
    return upgrades;
}

static struct bytes take_all(struct arena *arena, struct evbuffer *buffer)
{
    const struct bytes all = exact_copy(arena, evbuffer_pullup(buffer, -1), evbuffer_get_length(buffer));

    evbuffer_free(buffer);
    return all;
}

static struct bytes meaning_of(struct arena *arena, struct bytes passed, bool keyed, bool switched)
{
    struct reading reading = {arena, passed, evbuffer_new()};

    while (reading.rest.length > 0)
        if (take_request(&reading, keyed) && switched)
            take_content(&reading, reading.rest.length);
    return take_all(arena, reading.meaning);
}

static enum network_reason lose_patience(struct inspection *inspection, struct evbuffer *out)
{
    enum network_reason reason = inspection_run(inspection, out);

    while (reason == REASON_NONE && inspection_patience_ms(inspection) > 0) {
        inspection_stop_waiting(inspection);
        reason = inspection_run(inspection, out);
    }
    return reason;
}

/* Nothing of a reply is changed but the last response's head, and what follows that response. */
static void hear(struct arena *arena, struct inspection *inspection, part_list reply)
{
    FOR_EACH (piece, reply) {
        struct evbuffer *said = evbuffer_new();

        evbuffer_add(said, piece->data, piece->length);
        inspection_hear(inspection, said);

        const struct bytes heard = take_all(arena, said);
        if (!inspection->requests.responses.last_is_due)
            require_same(heard, *piece);
    }
}

/* With a key, it is as inside TLS that the gateway has ended, where nothing but HTTP may pass. */
static enum network_reason inspect(struct arena *arena, part_list pieces, part_list reply, bool keyed,
                                   struct bytes *meaning)
{
    struct credential key = {.header = "Authorization", .value = "Bearer made-up-key"};
    struct evbuffer *out = evbuffer_new();
    enum network_reason reason = REASON_NONE;
    struct inspection inspection;

    inspection_start(&inspection, &destination, keyed ? INSPECT_REQUESTS : INSPECT_FIRST_BYTES);
    inspection.requests.credentials = (credential_list){&key, keyed, 0};
    for (size_t i = 0; i < pieces.count && reason == REASON_NONE; i++) {
        evbuffer_add(inspection.held, pieces.items[i].data, pieces.items[i].length);
        reason = inspection_run(&inspection, out);
    }
    if (reason == REASON_NONE)
        reason = lose_patience(&inspection, out);
    if (reason == REASON_NONE) {
        hear(arena, &inspection, reply);
        reason = lose_patience(&inspection, out);
    }
    *meaning = take_all(arena, out);
    if (inspection.requests.past_first)
        *meaning = meaning_of(arena, *meaning, keyed,
                              inspection.requests.responses.status == STATUS_SWITCHING_PROTOCOLS);
    else
        require(!keyed || meaning->length == 0);
    inspection_free(&inspection);
    return reason;
}

static void check_any_split(struct arena *arena, struct bytes sent, struct bytes reply, bool keyed)
{
    struct bytes at_once, in_pieces;

    const enum network_reason reason =
        inspect(arena, (part_list){&sent, 1, 0}, (part_list){&reply, 1, 0}, keyed, &at_once);

    /* How much of a body has gone before a fault in it depends on how it was cut up. */
    require(reason == inspect(arena, split_up(arena, sent), split_up(arena, reply), keyed, &in_pieces));
    if (reason == REASON_NONE)
        require_same(at_once, in_pieces);
}

/* What follows a proxy's reply is the server's, and must stay in the socket. */
static void check_as_proxys_reply(struct arena *arena, struct bytes reply)
{
    char *left = arena_alloc(arena, reply.length, 1);
    int ends[2];

    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);

    OWNED_FD gateway = ends[0];
    OWNED_FD proxy = ends[1];
    require(fd_write_all(proxy, reply.data, reply.length));

    const enum tunnel tunnel = proxy_read_reply(gateway);
    const ssize_t got = recv(gateway, left, reply.length, 0);
    const size_t taken = reply.length - (got > 0 ? (size_t)got : 0);
    require((tunnel == TUNNEL_OPEN) == (taken > 0) && (taken == 0 || memchr(reply.data, '\n', taken)));
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    const struct bytes sent = next_section(arena, &input);

    check_any_split(arena, sent, input, false);
    check_any_split(arena, sent, input, true);
    if (input.length > 0)
        check_as_proxys_reply(arena, input);
}
