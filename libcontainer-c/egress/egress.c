/* The warden's side of egress: it opens the listeners, starts or joins a supervisor, and leaves it at the
 * end. */
#include "libcontainer-c/egress/egress.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/seal.h"

#include <linux/netlink.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BACKLOG = 4096, SUPERVISOR_EXIT_MS = 2000 };

bool egress_join(struct egress *egress, int connection, struct error *err)
{
    OWNED_FD owned = connection;
    struct greeting greeting = {*egress->provenance};
    struct welcome welcome = {0};

    greeting.provenance.decisions = (decision_list){0};
    greeting.provenance.inputs = (hashed_list){0};
    if (!document_send(connection, &greeting_schema, &greeting, egress->join_listener, err) ||
        !document_receive(egress->arena, connection, &welcome_schema, &welcome, NULL, err))
        return false;
    fd_close(&egress->join_listener);
    fd_close(&egress->gateway_config.resolver_file);
    egress->certificate = welcome.certificate;
    egress->connection = fd_take(&owned);
    return true;
}

static int listen_on(int type, uint16_t port, struct error *err)
{
    const struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    OWNED_FD fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    /* SO_REUSEADDR is set for TCP, because an earlier gateway's connections may linger on the port. For UDP
     * it would let a workload bind the same port. */
    if (fd >= 0 &&
        (type == SOCK_DGRAM || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0) &&
        bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        (type == SOCK_DGRAM || listen(fd, BACKLOG) == 0))
        return fd_take(&fd);
    return fail_fd_errno(err, "listen for the gateway on port %u", port);
}

static bool open_listeners(void *context, struct error *err)
{
    struct supervisor *supervisor = context;
    int *listeners = supervisor->listeners;

    if (!loopback_bring_up(err) ||
        (listeners[LISTENER_DNS_UDP] = listen_on(SOCK_DGRAM, SEAL_DNS_PORT, err)) < 0)
        return false;
    if (supervisor->gateway_config.settings.network.allow.count == 0)
        return true;

    /* Failure is tolerated. Without diagnostics, the gateway learns that a workload has closed a connection
     * only when that is reset or the last member leaves. */
    supervisor->diagnostics = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return (listeners[LISTENER_DNS_TCP] = listen_on(SOCK_STREAM, SEAL_DNS_PORT, err)) >= 0 &&
           (listeners[LISTENER_CONNECTIONS] = listen_on(SOCK_STREAM, SEAL_CONNECTIONS_PORT, err)) >= 0;
}

static void close_listeners(struct supervisor *supervisor)
{
    FOR_EACH_IN_ARRAY (listener, supervisor->listeners)
        fd_close(listener);
    fd_close(&supervisor->diagnostics);
}

static bool start_supervisor(struct egress *egress, struct supervisor *supervisor, int namespace,
                             struct error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "socketpair");

    supervisor->denials = egress->denials;

    OWNED_FD ours = ends[0];
    const pid_t pid = fork();
    if (pid == 0)
        supervisor_main(supervisor, namespace, ends[1]);
    fd_close(&ends[1]);
    if (pid < 0)
        return fail_errno(err, "fork");
    return process_identify(pid, &egress->supervisor, err) && egress_join(egress, fd_take(&ours), err);
}

bool egress_open(struct egress *egress, int namespace, struct error *err)
{
    CLEANUP(close_listeners)
    struct supervisor supervisor = {
        .gateway_config = egress->gateway_config, .listeners = {-1, -1, -1}, .diagnostics = -1};

    if (!namespace_visit_network(namespace, open_listeners, &supervisor, err))
        return false;
    if (egress->gateway_config.settings.network.allow.count > 0)
        return start_supervisor(egress, &supervisor, namespace, err);
    egress->idle_dns = fd_take(&supervisor.listeners[LISTENER_DNS_UDP]);
    return true;
}

void egress_start_on_demand(struct egress *egress)
{
    CLEANUP(close_listeners)
    struct supervisor supervisor = {.gateway_config = egress->gateway_config,
                                    .listeners = {fd_take(&egress->idle_dns), -1, -1},
                                    .diagnostics = -1};
    struct error err;

    /* The warning is put off until the end, because a write to a stderr that nobody reads would block the
     * warden, which could then not enforce its time limits. */
    if (!start_supervisor(egress, &supervisor, -1, &err))
        egress->unanswered = arena_strdup(egress->arena, err.message);
}

/* Errors are ignored: if the supervisor is dead, no farewell will come, and egress_leave reports that. */
static void announce(int connection, enum departure departure)
{
    (void)send(connection, &(uint8_t){(uint8_t)departure}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

int egress_start_leaving(struct egress *egress)
{
    if (egress->idle_dns >= 0 && poll(&(struct pollfd){.fd = egress->idle_dns, .events = POLLIN}, 1, 0) > 0)
        egress_start_on_demand(egress);
    if (egress->unanswered)
        log_warning("denied names were not reported: %s", egress->unanswered);
    fd_close(&egress->idle_dns);
    fd_close(&egress->join_listener);
    fd_close(&egress->gateway_config.resolver_file);
    if (egress->connection >= 0)
        announce(egress->connection, MEMBER_DELIVERS);
    return egress->connection;
}

void egress_leave(struct egress *egress, enum departure departure, struct outcome *outcome)
{
    OWNED_FD connection = fd_take(&egress->connection);
    struct farewell farewell = {0};
    struct error err;

    if (connection < 0)
        return;
    if (departure != MEMBER_DELIVERS)
        announce(connection, departure);
    if (!document_receive(egress->arena, connection, &farewell_schema, &farewell, NULL, &err)) {
        farewell = (struct farewell){.last = true};
        LIST_PUSH(
            egress->arena, farewell.totals,
            (struct network_entry){
                .host = "*",
                .verdict = NETWORK_DENIED,
                .reason = "the gateway's supervisor ended, so the network is shut, and its totals are lost",
                .count = 1});
    }
    if (farewell.last) {
        OWNED_FD supervisor = process_open(egress->supervisor);

        if ((supervisor < 0 || pidfd_await(supervisor, clock_now_ms() + SUPERVISOR_EXIT_MS)) &&
            process_exists(egress->supervisor))
            (void)waitpid((pid_t)egress->supervisor.pid, NULL, WNOHANG);
    }
    outcome->network = farewell.totals;
    LIST_PUSH_ALL(egress->arena, outcome->losses, farewell.losses);
}
