/* The bridge's event loop, and what comes from its clients, which are proxies and wardens. */
#include "cmd/agent/bridge/bridge.h"

#include "base/fd.h"
#include "libcontainer-c/protocol/guest.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The table that is polled has these, then a row of FLOWS for each route, then the clients. */
enum { CONTROL, GUEST, ROUTES };

static struct route *add_route(struct bridge *bridge, struct link *client, uint32_t clients_id)
{
    LIST_PUSH(&bridge->arena, bridge->routes,
              (struct route){
                  .id = ++bridge->last_id, .client = client, .clients_id = clients_id, .flows = NO_FLOWS});
    return &bridge->routes.items[bridge->routes.count - 1];
}

static bool hear_control(struct bridge *bridge)
{
    struct frame frame;

    if (!link_receive(&bridge->control))
        return false;
    while (link_take(&bridge->control, &frame) == LINK_FRAME) {
        const int passed = fd_take(&bridge->control.descriptor);

        if (frame.header.kind == FRAME_LIST) {
            struct route *table = add_route(bridge, NULL, 0);

            table->flows[STDOUT_FILENO] = flow_receiving(&table->arena, passed, table->id, STDOUT_FILENO);
            link_send(&bridge->guest, FRAME_LIST, table->id, NULL, 0);
        } else {
            /* NOLINTNEXTLINE(bugprone-sizeof-expression): the list holds pointers, for routes to share */
            LIST_PUSH(&bridge->arena, bridge->clients, link_new(passed, true));
        }
    }
    return true;
}

static void abandon_route(struct route *route)
{
    route->client = NULL;
    flows_close(route->flows);
}

/* Returns NULL for a frame about a process that has been dropped. */
static struct route *route_for(struct bridge *bridge, struct link *client, const struct frame_header *header)
{
    FOR_EACH (route, bridge->routes)
        if (route->client == client && route->clients_id == header->process)
            return route;
    return header->kind == FRAME_STDIO || header->kind == FRAME_PIECE
               ? add_route(bridge, client, header->process)
               : NULL;
}

static void pass_on(struct bridge *bridge, struct route *route, const struct frame *frame)
{
    const int stream = frame->header.stream;

    if (frame->header.kind == FRAME_DROP)
        abandon_route(route);
    else if (frame->header.kind != FRAME_STDIO)
        link_send(&bridge->guest, frame->header.kind, route->id, frame->payload, frame->header.length);
    else if (stream == STDIN_FILENO)
        route->flows[stream] = flow_sending(fd_take(&route->client->descriptor), route->id, stream);
    else if (stream < FLOWS)
        route->flows[stream] =
            flow_receiving(&route->arena, fd_take(&route->client->descriptor), route->id, stream);
}

static void hear_client(struct bridge *bridge, struct link **place)
{
    struct link *client = *place;
    struct frame frame;

    if (link_flush(client) && link_receive(client)) {
        while (link_take(client, &frame) == LINK_FRAME) {
            struct route *route = route_for(bridge, client, &frame.header);

            if (route)
                pass_on(bridge, route, &frame);
        }
        return;
    }
    FOR_EACH (route, bridge->routes)
        if (route->client == client)
            abandon_route(route);
    link_delete(client);
    *place = bridge->clients.items[--bridge->clients.count];
}

static void drop_finished_routes(struct bridge *bridge)
{
    for (size_t i = bridge->routes.count; i-- > 0;) {
        struct route *route = &bridge->routes.items[i];

        if (route->client || route->flows[STDOUT_FILENO].fd >= 0)
            continue;
        link_send(&bridge->guest, FRAME_DROP, route->id, NULL, 0);
        arena_free(&route->arena);
        *route = bridge->routes.items[--bridge->routes.count];
    }
}

/* A guest that does not read is not read either, so it cannot make the queue grow. Nor are the clients. */
static void list_interests(const struct bridge *bridge, struct pollfd *events)
{
    const bool is_behind = bridge->guest.queue.count >= MAX_BACKLOG_BYTES;

    events[CONTROL] = (struct pollfd){bridge->greeted ? bridge->control.fd : -1, POLLIN, 0};
    events[GUEST] = link_interest(&bridge->guest);
    if (is_behind)
        events[GUEST].events = POLLOUT;
    events += ROUTES;
    FOR_EACH (route, bridge->routes) {
        for (size_t i = 0; i < FLOWS; i++)
            events[i] = flow_interest(&route->flows[i]);
        if (!route->is_ready)
            events[STDIN_FILENO].fd = -1;
        events += FLOWS;
    }
    FOR_EACH (client, bridge->clients)
        *events++ = is_behind ? (struct pollfd){.fd = -1} : link_interest(*client);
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
    const size_t first_client = ROUTES + FLOWS * bridge->routes.count;
    const size_t count = first_client + bridge->clients.count;
    struct pollfd *events = arena_alloc(&arena, count, sizeof *events);
    const struct pollfd *row = &events[ROUTES];

    list_interests(bridge, events);
    (void)poll(events, count, -1);
    FOR_EACH (route, bridge->routes) {
        for (size_t i = 0; i < FLOWS; i++)
            if (row[i].revents)
                flow_serve(&route->flows[i], &bridge->guest);
        row += FLOWS;
    }

    /* From the last, so that the client which takes the place of a closed one has had its turn. */
    for (size_t i = bridge->clients.count; i-- > 0;)
        if (events[first_client + i].revents)
            hear_client(bridge, &bridge->clients.items[i]);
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
