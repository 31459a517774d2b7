/* The seal around a network namespace. */
#pragma once

#include "spec/network.h"

enum {
    /* Where on 127.0.0.1 the seal sends DNS, and every other connection. No service is assigned port 4. */
    SEAL_DNS_PORT = 53,
    SEAL_CONNECTIONS_PORT = 4,

    /* The mark of a socket that may leave. Setting one takes a capability that no profile can grant. */
    SEAL_UPLINK_MARK = 0x52430000,
};

/* The seal is nftables rules that match no interface by name but loopback, so it covers every interface
 * that appears later. Each execution has tables of its own: in a shared namespace they all apply, and
 * the seal lasts until the last of them is removed. Neither call stays in the namespace `fd`. */
MUST_CHECK bool seal_apply(int fd, const char *execution, const struct network_settings *network,
                           struct error *err);
MUST_CHECK bool seal_remove(int fd, const char *execution, struct error *err);
