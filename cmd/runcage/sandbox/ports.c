#include "cmd/runcage/sandbox/ports.h"

#include "base/number.h"

#include <stdio.h>
#include <string.h>

bool forward_parse(const char *text, struct port_forward *forward, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *colon = strchr(text, ':');
    uint64_t host_port = 0;
    uint64_t port = 0;

    if ((colon && !number_parse_u64(arena_strndup(&arena, text, (size_t)(colon - text)), &host_port)) ||
        !number_parse_u64(colon ? colon + 1 : text, &port) || port == 0 || port > UINT16_MAX ||
        host_port > UINT16_MAX)
        return fail(err,
                    "invalid port \"%s\": expected PORT or HOSTPORT:PORT, each from 1 to 65535 (the host's "
                    "address is always 127.0.0.1)",
                    text);
    *forward = (struct port_forward){(uint32_t)host_port, (uint32_t)port};
    return true;
}

bool forwards_parse(struct arena *arena, string_list texts, forward_list *forwards, struct error *err)
{
    *forwards = (forward_list){0};
    FOR_EACH (text, texts) {
        struct port_forward forward;

        if (!forward_parse(*text, &forward, err))
            return fail_within(err, "--publish");
        LIST_PUSH(arena, *forwards, forward);
    }
    return true;
}

void forward_announce(const struct port_forward *forward)
{
    (void)fprintf(stderr, "runcage: port %u is published at " FORWARD_ADDRESS "\n", forward->port,
                  forward->host_port);
}

bool forward_start(const struct call *call, const char *id, struct port_forward *forward, struct error *err)
{
    const struct session_request request = {
        .ask = ASK_FORWARD, .number = forward->port, .host_port = forward->host_port};
    struct session_record record;
    uint32_t chosen = 0;

    if (!client_query(call, id, &request, &session_record_schema, &record, err))
        return false;

    /* The newest forward is the last. */
    FOR_EACH (held, record.forwards)
        if (held->port == forward->port && (forward->host_port == 0 || held->host_port == forward->host_port))
            chosen = held->host_port;
    forward->host_port = chosen;
    return chosen != 0 || fail(err, "the sandbox's warden did not list the new forward");
}
