/* Resolves a destination, and tries its addresses in turn, directly or through the proxy. */
#include "cmd/gateway/dial.h"

#include "base/fd.h"
#include "cmd/gateway/proxy.h"
#include "cmd/gateway/socket_address.h"
#include "cmd/gateway/special.h"
#include "cmd/gateway/supervisor.h"

#include <errno.h>

/* An address that does not answer gets less time while there is another to try. */
enum { NEXT_ADDRESS_SECONDS = 3, CONNECT_SECONDS = 30 };

static void stop_watching(struct dial *dial)
{
    if (dial->watch)
        event_free(dial->watch);
    dial->watch = NULL;
}

static void watch(struct dial *dial, short what, event_callback_fn callback, time_t seconds)
{
    stop_watching(dial);
    dial->watch = event_new(dial->dialer->loop, dial->fd, what, callback, dial);
    event_add(dial->watch, &(struct timeval){.tv_sec = seconds});
}

static void give_up(struct dial *dial, enum network_reason reason)
{
    stop_watching(dial);
    fd_close(&dial->fd);
    dial->done(dial->context, -1, reason);
}

static void succeed(struct dial *dial)
{
    stop_watching(dial);
    dial->done(dial->context, fd_take(&dial->fd), REASON_NONE);
}

static void on_proxy_reply(int fd, short what, void *dial)
{
    const enum tunnel tunnel = what & EV_READ ? proxy_read_reply(fd) : TUNNEL_REFUSED;

    if (tunnel == TUNNEL_OPEN)
        succeed(dial);
    else if (tunnel == TUNNEL_REFUSED)
        give_up(dial, REASON_UNREACHABLE);
}

static bool leads_to_api(const struct dial *dial, const struct address *address)
{
    struct address inner;

    return supervisor_is_api(address, dial->destination->port) ||
           (address_unwrap(address, &inner) && leads_to_api(dial, &inner));
}

static void try_next_address(struct dial *dial);

/* The API is asked about once more, since its server may have started while the connection was being made. */
static void on_connected(int fd, short what, void *context)
{
    struct dial *dial = context;
    int error = 0;
    socklen_t size = sizeof error;

    if (!(what & EV_WRITE) || getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) < 0 || error != 0)
        try_next_address(dial);
    else if (!dial->dialer->proxy && leads_to_api(dial, &dial->candidates.items[dial->tried - 1]))
        give_up(dial, REASON_OWN_API);
    else if (!dial->dialer->proxy)
        succeed(dial);
    else if (proxy_ask_for_tunnel(fd, dial->destination))
        watch(dial, EV_READ | EV_ET | EV_PERSIST, on_proxy_reply, CONNECT_SECONDS);
    else
        give_up(dial, REASON_UNREACHABLE);
}

static void try_next_address(struct dial *dial)
{
    const uint16_t port = dial->dialer->proxy ? dial->dialer->proxy->port : dial->destination->port;

    stop_watching(dial);
    while (dial->tried < dial->candidates.count) {
        const struct endpoint next = {dial->candidates.items[dial->tried++], port};
        const union socket_address address = socket_address_of(&next);

        fd_close(&dial->fd);
        dial->fd = supervisor_open_socket(next.address.family, SOCK_STREAM);
        if (dial->fd >= 0 && (connect(dial->fd, &address.any, sizeof address) == 0 || errno == EINPROGRESS)) {
            watch(dial, EV_WRITE, on_connected,
                  dial->tried < dial->candidates.count ? NEXT_ADDRESS_SECONDS : CONNECT_SECONDS);
            return;
        }
    }
    give_up(dial, REASON_UNREACHABLE);
}

static void record_and_connect(struct dial *dial)
{
    if (supervisor_report_allowed(dial->destination))
        try_next_address(dial);
    else
        give_up(dial, REASON_NONE);
}

static enum network_reason judge_resolved(const struct dial *dial, const struct address *address)
{
    const struct rules *rules = dial->dialer->rules;
    const enum network_reason reason = rules_judge_resolved(rules, address, dial->destination->port);

    if (reason != REASON_NONE)
        return reason;
    if (rules_narrow_out(rules, &dial->destination->host, address))
        return REASON_NARROWED;
    return leads_to_api(dial, address) ? REASON_OWN_API : REASON_NONE;
}

static void on_resolved(void *context, const struct addresses *found)
{
    struct dial *dial = context;
    enum network_reason reason = REASON_UNRESOLVED;

    /* The operator chose the proxy, so its addresses are not judged by the rules. */
    if (dial->dialer->proxy) {
        dial->candidates = *found;
        record_and_connect(dial);
        return;
    }
    for (size_t i = 0; i < found->count; i++) {
        reason = judge_resolved(dial, &found->items[i]);
        if (reason == REASON_NONE)
            dial->candidates.items[dial->candidates.count++] = found->items[i];
    }
    if (dial->candidates.count > 0)
        record_and_connect(dial);
    else
        give_up(dial, reason);
}

void dial_start(struct dial *dial)
{
    const struct network_rule *proxy = dial->dialer->proxy;

    dial->fd = -1;
    dial->lookup = (struct lookup){.done = on_resolved, .context = dial};
    if (!dial->destination->is_name && leads_to_api(dial, &dial->destination->address)) {
        give_up(dial, REASON_OWN_API);
        return;
    }
    if (proxy ? proxy->kind == RULE_NAME : dial->destination->is_name) {
        resolver_look_up(dial->dialer->resolver, proxy ? &proxy->name : &dial->destination->host,
                         &dial->lookup);
        return;
    }
    dial->candidates = (struct addresses){{proxy ? proxy->range.first : dial->destination->address}, 1};
    record_and_connect(dial);
}
