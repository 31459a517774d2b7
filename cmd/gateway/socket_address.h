/* An address with its port, as the socket calls and as other programs want it. */
#pragma once

#include "spec/network.h"

#include <netinet/in.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

union socket_address socket_address_of(const struct endpoint *endpoint);

/* For AF_INET and AF_INET6. */
struct endpoint endpoint_of(const struct sockaddr *address);

struct endpoint_text {
    char text[sizeof(struct address_text) + sizeof "[]:65535"];
};

/* "192.0.2.1:53" or "[2001:db8::1]:53". */
struct endpoint_text endpoint_format(const struct endpoint *endpoint);
