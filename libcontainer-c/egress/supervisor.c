/* The supervisor's main loop, in which members join and leave. */
#include "libcontainer-c/egress/supervisor.h"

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
    fd_close(&member->join_listener);
    arena_free(&member->arena);
}

static void admit(struct supervisor *supervisor, int connection)
{
    const struct welcome welcome = {gateway_config_certificate(&supervisor->gateway_config)};
    struct member member = {.connection = connection, .join_listener = -1};
    struct greeting greeting = {0};
    struct error err;

    if (!document_receive(&member.arena, connection, &greeting_schema, &greeting, &member.join_listener,
                          &err) ||
        !document_send(connection, &welcome_schema, &welcome, -1, &err)) {
        close_member(&member);
        return;
    }
    member.provenance = greeting.provenance;
    LIST_PUSH(&supervisor->arena, supervisor->members, member);
}

/* For the last member, the gateway's ports are freed before that member's listener is closed. A new container
 * that finds no supervisor to join can therefore always start one. */
static void dismiss(struct supervisor *supervisor, size_t index)
{
    struct member *member = &supervisor->members.items[index];
    const bool last = supervisor->members.count == 1;
    struct error unheard;

    if (last)
        gateway_stop(supervisor);
    if (!document_send(member->connection, &farewell_schema,
                       &(struct farewell){member->totals, member->losses, last}, -1, &unheard))
        log_debug("%s", unheard.message);
    close_member(member);
    memmove(member, member + 1, (--supervisor->members.count - index) * sizeof *member);
}

static void hear_of_departure(struct supervisor *supervisor, struct member *member)
{
    uint8_t said = MEMBER_INTERRUPTED;

    (void)recv(member->connection, &said, sizeof said, MSG_DONTWAIT);
    member->departure = said == MEMBER_DELIVERS || said == MEMBER_OUT_OF_TIME ? said : MEMBER_INTERRUPTED;
    supervisor->flush_at_ms = supervisor->flush_pause_ms = 0;
}

/* A leaving member whose bytes are still on their way is looked at again after a pause. The supervisor does
 * not block until they are delivered, since the other members still need it. */
static void dismiss_finished_members(struct supervisor *supervisor)
{
    const int pause_ms = MIN(supervisor->flush_pause_ms + 1, MAX_FLUSH_PAUSE_MS);

    supervisor->flush_at_ms = NEVER;
    supervisor->flush_pause_ms = pause_ms;
    for (size_t i = supervisor->members.count; i-- > 0;) {
        struct member *member = &supervisor->members.items[i];
        const bool gives_up = member->departure != MEMBER_DELIVERS;
        const enum flush_order order = (supervisor->members.count == 1 ? FLUSH_LAST : FLUSH_PLAIN) |
                                       (gives_up ? FLUSH_GIVE_UP : FLUSH_PLAIN);

        if (member->departure == MEMBER_STAYS)
            continue;
        member->awaits_delivery = !gateway_flush(supervisor, order) && !gives_up;
        if (member->awaits_delivery)
            supervisor->flush_at_ms = clock_now_ms() + pause_ms;
        else
            dismiss(supervisor, i);
    }
}

static void serve_one_event(struct supervisor *supervisor)
{
    enum { REQUESTS = LISTENERS, MEMBERS };
    OWNED_ARENA arena = {0};
    const size_t count = supervisor->members.count;
    struct pollfd *events = arena_alloc(&arena, MEMBERS + 2 * count, sizeof *events);
    struct pollfd *connections = events + MEMBERS;
    struct pollfd *join_listeners = connections + count;

    for (size_t i = 0; i < LISTENERS; i++)
        events[i] =
            (struct pollfd){supervisor->phase == GATEWAY_DUE ? supervisor->listeners[i] : -1, POLLIN, 0};
    events[REQUESTS] = (struct pollfd){supervisor->requests, POLLIN, 0};
    for (size_t i = 0; i < count; i++) {
        connections[i] = (struct pollfd){supervisor->members.items[i].connection, POLLIN, 0};
        join_listeners[i] = (struct pollfd){supervisor->members.items[i].join_listener, POLLIN, 0};
    }
    (void)poll(events, MEMBERS + 2 * count, clock_timeout_until(supervisor->flush_at_ms));

    for (size_t i = 0; i < LISTENERS; i++)
        if (events[i].revents && supervisor->phase == GATEWAY_DUE)
            gateway_start(supervisor);
    if (events[REQUESTS].revents)
        gateway_serve(supervisor);
    for (size_t i = 0; i < count; i++) {
        const int newcomer =
            join_listeners[i].revents ? accept4(join_listeners[i].fd, NULL, NULL, SOCK_CLOEXEC) : -1;

        if (newcomer >= 0)
            admit(supervisor, newcomer);
    }
    for (size_t i = 0; i < count; i++)
        if (connections[i].revents)
            hear_of_departure(supervisor, &supervisor->members.items[i]);
    if (clock_now_ms() >= supervisor->flush_at_ms)
        dismiss_finished_members(supervisor);
}

/* The supervisor may outlive the container whose warden forked it, so it closes every descriptor of that
 * container's, and of the caller's keeps only the log. It starts a session, by which admission tells the
 * supervisor and its gateway from foreign processes in the namespace. */
static bool leave_parent(const struct supervisor *supervisor, int namespace, int connection,
                         struct error *err)
{
    const int *listeners = supervisor->listeners;
    const int kept[] = {
        listeners[0],       listeners[1], listeners[2],     supervisor->gateway_config.resolver_file,
        namespace,          connection,   log_descriptor(), supervisor->diagnostics,
        supervisor->denials};

    log_leave_stderr();
    return ((setsid() >= 0 && chdir("/") == 0 && prctl(PR_SET_NAME, "runcage-keeper", 0, 0, 0) == 0) ||
            fail_errno(err, "detach")) &&
           fd_close_all_but(kept, COUNT_OF(kept), err) && fd_point_at_null(STDIN_FILENO, err) &&
           fd_point_at_null(STDOUT_FILENO, err) && fd_point_at_null(STDERR_FILENO, err);
}

void supervisor_main(struct supervisor *supervisor, int namespace, int connection)
{
    /* The gateway's sockets are made in the supervisor's network namespace, so that must be the uplink's. */
    const bool joins_sandbox =
        supervisor->gateway_config.settings.network.uplink != UPLINK_HOST && namespace >= 0;
    struct error err;

    supervisor->requests = supervisor->control = -1;
    supervisor->flush_at_ms = NEVER;
    if (!leave_parent(supervisor, namespace, connection, &err) ||
        (supervisor->hosts_routes = routes_connect(&err)) < 0 ||
        (joins_sandbox && !namespace_join_network(namespace, &err))) {
        log_warning("the gateway's supervisor: %s", err.message);
        _exit(1);
    }
    admit(supervisor, connection);
    while (supervisor->members.count > 0)
        serve_one_event(supervisor);
    _exit(0);
}
