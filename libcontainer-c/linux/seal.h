/* The network seal: firewall rules that confine a network namespace to loopback, and to what the profile
 * allows. */
#pragma once

#include "spec/network.h"

enum {
    /* The gateway's ports on 127.0.0.1, to which the seal redirects DNS and all other connections. Port 4 is
     * unassigned, so no workload should need it. */
    SEAL_DNS_PORT = 53,
    SEAL_CONNECTIONS_PORT = 4,

    /* The SO_MARK of the gateway's sockets, which may leave the namespace. Setting a mark takes a capability
     * that no profile can grant. */
    SEAL_UPLINK_MARK = 0x52430000,
};

/* The rules name no interface except loopback, so they also cover interfaces that an engine adds later. Each
 * execution has its own tables. In a shared namespace they all apply, and the seal lasts until the last is
 * removed. `fd` is the namespace, and the caller does not stay in it. */
MUST_CHECK bool seal_apply(int fd, const char *execution, const struct network_settings *network,
                           struct error *err);
MUST_CHECK bool seal_remove(int fd, const char *execution, struct error *err);
