/* An address with its port, in the form that the socket calls use. */
#pragma once

#include "spec/network.h"

#include <netinet/in.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

union socket_address socket_address_of(const struct endpoint *endpoint);

/* The address must be of the family AF_INET or AF_INET6. */
struct endpoint endpoint_of(const struct sockaddr *address);
