/* The egress gateway: the only thing that a sandbox's network leads to. Its supervisor starts it, as
 * libcontainer-c/egress/protocol.h describes. */
#include "base/confine.h"
#include "base/fd.h"
#include "base/text.h"
#include "cmd/gateway/connection.h"
#include "cmd/gateway/dns_server.h"
#include "cmd/gateway/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MAX_SETTINGS_BYTES = 64 << 20, MAX_CONNECTIONS = 2048 };

/* The descriptors that are needed beside two for each connection: DNS clients, pipes, and a margin for the
 * resolver and the channels to the supervisor. */
enum { OTHER_DESCRIPTORS = MAX_DNS_CLIENTS + 2 * MAX_PIPES + 48 };

struct gateway {
    struct arena arena;
    struct gateway_settings settings;
    struct rules rules;
    struct network_rule proxy;
    struct names names;
    struct event_base *loop;
    struct dns_server *dns;
    struct connections connections;
    bool has_listeners; /* the TCP listeners are open; false if the profile allows nothing */
    bool has_diagnostics;
    struct event *flush;
    enum flush_order flush_order;
};

/* With this allocator, no operation on one of libevent's buffers can fail. A buffer that silently lost bytes
 * could join the halves of two requests. */
static void *reallocate_or_exit(void *memory, size_t size)
{
    void *moved = realloc(memory, size);

    if (!moved && size > 0)
        supervisor_report_failure("out of memory");
    return moved;
}

static void *allocate_or_exit(size_t size)
{
    return reallocate_or_exit(NULL, size);
}

static bool read_settings(struct gateway *gateway, struct error *err)
{
    OWNED_FD file = GATEWAY_SETTINGS;
    struct bytes text;

    (void)lseek(file, 0, SEEK_SET);
    if (!file_read_fd(&gateway->arena, file, "the gateway's settings", MAX_SETTINGS_BYTES, &text, err) ||
        !gateway_settings_parse(&gateway->arena, text, &gateway->settings, err) ||
        !rules_parse(&gateway->arena, &gateway->settings, &gateway->rules, err))
        return false;
    gateway->rules.is_own = supervisor_is_own;
    gateway->names = (struct names){.arena = &gateway->arena, .rules = &gateway->rules};
    return !gateway->settings.network.proxy ||
           proxy_parse(gateway->settings.network.proxy, &gateway->proxy, err);
}

static bool make_loop(struct gateway *gateway, struct error *err)
{
    event_set_mem_functions(allocate_or_exit, reallocate_or_exit, free);

    struct event_config *wanted = event_config_new();
    event_config_require_features(wanted, EV_FEATURE_ET);
    event_config_set_flag(wanted, EVENT_BASE_FLAG_IGNORE_ENV);
    gateway->loop = event_base_new_with_config(wanted);
    event_config_free(wanted);
    return gateway->loop || fail(err, "make the event loop");
}

static bool prepare_connections(struct gateway *gateway, struct error *err)
{
    const struct gateway_settings *settings = &gateway->settings;
    struct connections *connections = &gateway->connections;

    connections->listener = GATEWAY_CONNECTIONS;
    connections->diagnostics = gateway->has_diagnostics ? GATEWAY_DIAGNOSTICS : -1;
    connections->names = &gateway->names;
    connections->dialer =
        (struct dialer){.loop = gateway->loop,
                        .rules = &gateway->rules,
                        .resolver = resolver_create(&gateway->arena, gateway->loop, settings, err),
                        .proxy = settings->network.proxy ? &gateway->proxy : NULL};
    return connections->dialer.resolver && (settings->credentials.count == 0 ||
                                            interceptor_prepare(&connections->interceptor, settings, err));
}

static bool give_up_privilege(struct gateway *gateway, struct error *err)
{
    static const struct allowed_call calls[] = {
        {.number = SCMP_SYS(accept4)},
        {.number = SCMP_SYS(connect)},
        {.number = SCMP_SYS(pipe2)},
        {.number = SCMP_SYS(splice)},
        {SCMP_SYS(fcntl), 1, UINT64_MAX, F_SETPIPE_SZ},
        /* Each of these tells how many bytes a socket holds. */
        {SCMP_SYS(ioctl), 1, UINT64_MAX, SIOCINQ},
        {SCMP_SYS(ioctl), 1, UINT64_MAX, SIOCOUTQ},
        {SCMP_SYS(ioctl), 1, UINT64_MAX, SIOCOUTQNSD},
    };
    struct confinement confinement = {calls, COUNT_OF(calls), .memory_bytes = 768 << 20,
                                      .descriptors = OTHER_DESCRIPTORS + 2 * MAX_CONNECTIONS};

    if (!confine(&confinement, err))
        return fail_within(err, "confine the gateway");
    if (confinement.descriptors < OTHER_DESCRIPTORS + 2)
        return fail(err, "the hard limit on open files leaves no room for a connection");
    gateway->connections.most = (confinement.descriptors - OTHER_DESCRIPTORS) / 2;
    return true;
}

static void on_flush(int fd, short what, void *context)
{
    struct gateway *gateway = context;

    (void)fd, (void)what;
    dns_server_catch_up(gateway->dns);
    supervisor_report_flushed(!gateway->has_listeners ||
                              connections_flush(&gateway->connections, gateway->flush_order));
}

/* The flush is put off until the loop's next turn, so that the open connections first read what has
 * arrived. */
static void on_control(int fd, short what, void *context)
{
    struct gateway *gateway = context;
    uint8_t byte = 0;
    const ssize_t got = read(fd, &byte, sizeof byte);

    (void)what;
    if (got > 0) {
        gateway->flush_order = byte;
        event_add(gateway->flush, &(struct timeval){0});
    } else if (got == 0 || errno != EAGAIN) {
        _exit(0);
    }
}

/* Returns only if it fails. The gateway reads no byte of the workload's until it has given up its
 * privilege. */
static bool run(struct gateway *gateway, struct error *err)
{
    gateway->has_listeners = fcntl(GATEWAY_CONNECTIONS, F_GETFD) >= 0;
    gateway->has_diagnostics = fcntl(GATEWAY_DIAGNOSTICS, F_GETFD) >= 0;
    (void)signal(SIGPIPE, SIG_IGN);
    if (!read_settings(gateway, err) || !make_loop(gateway, err) ||
        (gateway->has_listeners && !prepare_connections(gateway, err)) || !give_up_privilege(gateway, err))
        return false;
    gateway->dns = dns_server_start(gateway->loop, &gateway->names, GATEWAY_DNS_UDP,
                                    gateway->has_listeners ? GATEWAY_DNS_TCP : -1);
    if (gateway->has_listeners)
        connections_listen(&gateway->connections);
    gateway->flush = evtimer_new(gateway->loop, on_flush, gateway);
    event_add(event_new(gateway->loop, GATEWAY_CONTROL, EV_READ | EV_PERSIST, on_control, gateway), NULL);
    event_base_dispatch(gateway->loop);
    return fail_errno(err, "wait for events");
}

int main(int argc, char **argv)
{
    struct gateway gateway = {0};
    struct error err = {0};

    if (argc == 2 && text_equal(argv[1], GATEWAY_MAKE_AUTHORITY)) {
        if (authority_print_new(stdout, &err))
            return 0;
    } else if (argc == 1 && fcntl(GATEWAY_REQUESTS, F_GETFD) >= 0) {
        run(&gateway, &err);
        supervisor_report_failure(err.message);
    } else {
        fail(&err, "only runcage starts this program");
    }
    (void)fprintf(stderr, GATEWAY_PROGRAM ": %s\n", err.message);
    return 1;
}
