/* The keeper's life, and its members' comings and goings. */
#include "libcontainer-c/egress/keeper.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/routes.h"

#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_FLUSH_PAUSE_MS = 20 };

static void close_member(struct member *member)
{
    fd_close(&member->connection);
    fd_close(&member->door);
    arena_free(&member->arena);
}

static void admit(struct keeper *keeper, int connection)
{
    const struct welcome welcome = {charter_certificate(&keeper->charter)};
    struct member member = {.connection = connection, .door = -1};
    struct greeting greeting = {0};
    struct error err;

    if (!document_receive(&member.arena, connection, &greeting_shape, &greeting, &member.door, &err) ||
        !document_send(connection, &welcome_shape, &welcome, -1, &err)) {
        close_member(&member);
        return;
    }
    member.provenance = greeting.provenance;
    LIST_PUSH(&keeper->arena, keeper->members, member);
}

/* The ports are free before the last door closes, so a newcomer who finds no keeper can start one. */
static void see_off(struct keeper *keeper, size_t index)
{
    struct member *member = &keeper->members.items[index];
    const bool last = keeper->members.count == 1;
    struct error unheard;

    if (last)
        gateway_stop(keeper);
    if (!document_send(member->connection, &farewell_shape,
                       &(struct farewell){member->ledger, member->losses, last}, -1, &unheard))
        log_debug("%s", unheard.message);
    close_member(member);
    memmove(member, member + 1, (--keeper->members.count - index) * sizeof *member);
}

static void hear_of_departure(struct keeper *keeper, struct member *member)
{
    uint8_t said = MEMBER_INTERRUPTED;

    (void)recv(member->connection, &said, sizeof said, MSG_DONTWAIT);
    member->departure = said == MEMBER_DELIVERS || said == MEMBER_OUT_OF_TIME ? said : MEMBER_INTERRUPTED;
    keeper->flush_at_ms = keeper->flush_pause_ms = 0;
}

/* Returns whether the member may go. The keeper does not wait here, since the others still need it. */
static bool flush_for(struct keeper *keeper, struct member *member)
{
    const bool gives_up = member->departure != MEMBER_DELIVERS;
    const enum flush_order order =
        (keeper->members.count == 1 ? FLUSH_LAST : FLUSH_PLAIN) | (gives_up ? FLUSH_GIVE_UP : FLUSH_PLAIN);

    member->awaits_delivery = !gateway_flush(keeper, order) && !gives_up;
    return !member->awaits_delivery;
}

static void see_off_those_done(struct keeper *keeper)
{
    const int pause_ms = MIN(keeper->flush_pause_ms + 1, MAX_FLUSH_PAUSE_MS);

    keeper->flush_at_ms = NEVER;
    keeper->flush_pause_ms = pause_ms;
    for (size_t i = keeper->members.count; i-- > 0;) {
        if (keeper->members.items[i].departure == MEMBER_STAYS)
            continue;
        if (flush_for(keeper, &keeper->members.items[i]))
            see_off(keeper, i);
        else
            keeper->flush_at_ms = clock_now_ms() + pause_ms;
    }
}

static void serve_one_event(struct keeper *keeper)
{
    enum { REQUESTS = LISTENERS, MEMBERS };
    OWNED_ARENA arena = {0};
    const size_t count = keeper->members.count;
    struct pollfd *events = arena_alloc(&arena, MEMBERS + 2 * count, sizeof *events);
    struct pollfd *connections = events + MEMBERS;
    struct pollfd *doors = connections + count;

    for (size_t i = 0; i < LISTENERS; i++)
        events[i] = (struct pollfd){keeper->phase == GATEWAY_DUE ? keeper->listeners[i] : -1, POLLIN, 0};
    events[REQUESTS] = (struct pollfd){keeper->requests, POLLIN, 0};
    for (size_t i = 0; i < count; i++) {
        connections[i] = (struct pollfd){keeper->members.items[i].connection, POLLIN, 0};
        doors[i] = (struct pollfd){keeper->members.items[i].door, POLLIN, 0};
    }
    (void)poll(events, MEMBERS + 2 * count, clock_timeout_until(keeper->flush_at_ms));

    for (size_t i = 0; i < LISTENERS; i++)
        if (events[i].revents && keeper->phase == GATEWAY_DUE)
            gateway_start(keeper);
    if (events[REQUESTS].revents)
        gateway_serve(keeper);
    for (size_t i = 0; i < count; i++) {
        const int newcomer = doors[i].revents ? accept4(doors[i].fd, NULL, NULL, SOCK_CLOEXEC) : -1;

        if (newcomer >= 0)
            admit(keeper, newcomer);
    }
    for (size_t i = 0; i < count; i++)
        if (connections[i].revents)
            hear_of_departure(keeper, &keeper->members.items[i]);
    if (clock_now_ms() >= keeper->flush_at_ms)
        see_off_those_done(keeper);
}

/* It may outlive its parent's container, so it holds nothing of that one's, and of the caller's only the
 * log. Its session is how `create` tells it and its gateway from strangers in the namespace. */
static bool leave_parent(const struct keeper *keeper, int namespace, int connection, struct error *err)
{
    const int *listeners = keeper->listeners;
    const int kept[] = {listeners[0], listeners[1], listeners[2],     keeper->charter.resolver_file,
                        namespace,    connection,   log_descriptor(), keeper->diagnostics};

    log_leave_stderr();
    return ((setsid() >= 0 && chdir("/") == 0 && prctl(PR_SET_NAME, "runcage-keeper", 0, 0, 0) == 0) ||
            fail_errno(err, "detach")) &&
           fd_close_all_but(kept, COUNT_OF(kept), err) && fd_point_at_null(STDIN_FILENO, err) &&
           fd_point_at_null(STDOUT_FILENO, err) && fd_point_at_null(STDERR_FILENO, err);
}

static bool go_to_uplink(struct keeper *keeper, int namespace, struct error *err)
{
    keeper->hosts_routes = routes_connect(err);
    return keeper->hosts_routes >= 0 && (keeper->charter.settings.network.uplink == UPLINK_HOST ||
                                         namespace < 0 || namespace_join_network(namespace, err));
}

void keeper_main(struct keeper *keeper, int namespace, int connection)
{
    struct error err;

    keeper->requests = keeper->control = -1;
    keeper->flush_at_ms = NEVER;
    if (!leave_parent(keeper, namespace, connection, &err) || !go_to_uplink(keeper, namespace, &err)) {
        log_warning("the network's keeper: %s", err.message);
        _exit(1);
    }
    admit(keeper, connection);
    while (keeper->members.count > 0)
        serve_one_event(keeper);
    _exit(0);
}
