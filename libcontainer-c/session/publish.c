#include "libcontainer-c/session/publish.h"

#include "libcontainer-c/session/server/server.h"

enum { DYING_MS = 200 };

struct publisher {
    struct companion companion;
    const struct port_forward *ports;
    size_t count;
    void (*announce)(const struct port_forward *ports);
    struct server server;
};

static bool listen_on_ports(void *context, struct process *init, struct error *err)
{
    struct publisher *publisher = context;

    if (!server_open(&publisher->server, init, err))
        return false;
    for (size_t i = 0; i < publisher->count; i++) {
        struct port_forward ports = publisher->ports[i];

        if (!forward_add(&publisher->server, &ports, err))
            return false;
        publisher->announce(&ports);
    }
    return true;
}

/* A command may be over before there is an agent to reach, which is no failure. */
static bool forward_ports(void *context, struct process *init, struct error *err)
{
    struct server *server = &((struct publisher *)context)->server;

    if (!server_connect(server, err))
        return pidfd_await(init->child.pidfd, clock_now_ms() + DYING_MS);
    server_run(server);
    server_close(server, NULL);
    return true;
}

const struct companion *publish_ports(struct arena *arena, const struct port_forward *ports, size_t count,
                                      void (*announce)(const struct port_forward *ports))
{
    struct publisher *publisher = arena_alloc(arena, 1, sizeof *publisher);

    *publisher = (struct publisher){.companion = {listen_on_ports, forward_ports, publisher},
                                    .ports = ports,
                                    .count = count,
                                    .announce = announce};
    return &publisher->companion;
}
