/* The bridge's event loop, and what comes from the proxies. */
#include "cmd/agent/bridge/bridge.h"

#include "base/fd.h"
#include "libcontainer-c/protocol/guest.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A guest that does not read is not read either, so it cannot make the queue grow. */
enum { MAX_BACKLOG_BYTES = 1 << 20 };

/* The table that is polled has these, and then a row for each route. */
enum { CONTROL, GUEST, ROUTES };
enum { PROXY, FIRST_FLOW, ROW = FIRST_FLOW + FLOWS };

static bool hear_control(struct bridge *bridge)
{
    struct frame frame;

    if (!link_receive(&bridge->control))
        return false;
    while (link_take(&bridge->control, &frame) == LINK_FRAME) {
        const bool lists = frame.header.kind == FRAME_LIST;
        const int passed = fd_take(&bridge->control.descriptor);
        struct route route = {
            .id = ++bridge->last_id, .proxy = link_open(lists ? -1 : passed, true), .flows = NO_FLOWS};

        if (lists) {
            route.flows[STDOUT_FILENO] = flow_receiving(&route.arena, passed, route.id, STDOUT_FILENO);
            link_send(&bridge->guest, FRAME_LIST, route.id, NULL, 0);
        }
        LIST_PUSH(&bridge->arena, bridge->routes, route);
    }
    return true;
}

static void hear_proxy(struct bridge *bridge, struct route *route)
{
    struct frame frame;

    if (!link_receive(&route->proxy)) {
        fd_close(&route->proxy.fd);
        flows_close(route->flows);
    }
    while (link_take(&route->proxy, &frame) == LINK_FRAME) {
        const int stream = frame.header.stream;

        if (frame.header.kind != FRAME_STDIO)
            link_send(&bridge->guest, frame.header.kind, route->id, frame.payload, frame.header.length);
        else if (stream == STDIN_FILENO)
            route->flows[stream] = flow_sending(fd_take(&route->proxy.descriptor), route->id, stream);
        else if (stream < FLOWS)
            route->flows[stream] =
                flow_receiving(&route->arena, fd_take(&route->proxy.descriptor), route->id, stream);
    }
}

static void drop_finished_routes(struct bridge *bridge)
{
    for (size_t i = bridge->routes.count; i-- > 0;) {
        struct route *route = &bridge->routes.items[i];

        if (route->proxy.fd >= 0 || route->flows[STDOUT_FILENO].fd >= 0)
            continue;
        link_send(&bridge->guest, FRAME_DROP, route->id, NULL, 0);
        link_close(&route->proxy);
        arena_free(&route->arena);
        *route = bridge->routes.items[--bridge->routes.count];
    }
}

static void list_interests(const struct bridge *bridge, struct pollfd *events)
{
    events[CONTROL] = (struct pollfd){bridge->greeted ? bridge->control.fd : -1, POLLIN, 0};
    events[GUEST] = link_interest(&bridge->guest);
    if (bridge->guest.queue.count >= MAX_BACKLOG_BYTES)
        events[GUEST].events = POLLOUT;
    events += ROUTES;
    FOR_EACH (route, bridge->routes) {
        events[PROXY] = (struct pollfd){route->proxy.fd, POLLIN, 0};
        for (size_t i = 0; i < FLOWS; i++)
            events[FIRST_FLOW + i] = flow_interest(&route->flows[i]);
        if (!route->is_ready)
            events[FIRST_FLOW + STDIN_FILENO].fd = -1;
        events += ROW;
    }
}

static bool hear_guest(struct bridge *bridge)
{
    struct error err;

    if (!link_receive(&bridge->guest))
        return false;
    if (bridge_hear_guest(bridge, &err))
        return true;
    dprintf(STDERR_FILENO, "%s\n", err.message);
    exit(BRIDGE_PROTOCOL_ERROR);
}

static bool serve_once(struct bridge *bridge)
{
    OWNED_ARENA arena = {0};
    const size_t count = ROUTES + ROW * bridge->routes.count;
    struct pollfd *events = arena_alloc(&arena, count, sizeof *events);
    const struct pollfd *row = &events[ROUTES];

    list_interests(bridge, events);
    (void)poll(events, count, -1);
    FOR_EACH (route, bridge->routes) {
        if (row[PROXY].revents)
            hear_proxy(bridge, route);
        for (size_t i = 0; i < FLOWS; i++)
            if (row[FIRST_FLOW + i].revents)
                flow_serve(&route->flows[i], &bridge->guest);
        row += ROW;
    }
    if (((events[GUEST].revents & ~POLLOUT) && !hear_guest(bridge)) ||
        (events[CONTROL].revents && !hear_control(bridge)))
        return false;
    drop_finished_routes(bridge);
    return link_flush(&bridge->guest);
}

int bridge_main(void)
{
    struct bridge bridge = {.control = link_open(STDIN_FILENO, true), .guest = link_open(BRIDGE_LINK, false)};

    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    if (close(BRIDGE_BINARY) < 0 || prctl(PR_SET_NAME, BRIDGE_NAME, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0) {
        dprintf(STDERR_FILENO, BRIDGE_NAME " is for runcage to start\n");
        return 1;
    }
    while (serve_once(&bridge))
        continue;
    return 0;
}
