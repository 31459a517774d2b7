/* The workload's own socket for a connection, as the kernel's socket diagnostics show it. The gateway's end
 * cannot tell that the workload has closed that socket, because the FIN waits behind all the unsent bytes. */
#pragma once

#include "base/compiler.h"

#include <netinet/in.h>

struct workload_socket {
    int diagnostics; /* the netlink socket that the gateway gets as GATEWAY_DIAGNOSTICS */
    struct sockaddr_in source, destination;
};

struct workload_socket_state {
    bool is_closed;  /* the workload has closed its socket; false if the socket is not found */
    uint64_t queued; /* bytes that the gateway has not acknowledged */
};

struct workload_socket_state workload_socket_look_up(const struct workload_socket *socket);
