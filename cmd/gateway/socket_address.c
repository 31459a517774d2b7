/* Converts between endpoints and the socket addresses that the kernel uses. */
#include "cmd/gateway/socket_address.h"

#include <string.h>

union socket_address socket_address_of(const struct endpoint *endpoint)
{
    union socket_address address = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(endpoint->port)}};

    if (endpoint->address.family == ADDRESS_V6) {
        memcpy(&address.v6.sin6_addr, endpoint->address.bytes, sizeof address.v6.sin6_addr);
    } else {
        address.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(endpoint->port)};
        memcpy(&address.v4.sin_addr, endpoint->address.bytes, sizeof address.v4.sin_addr);
    }
    return address;
}

struct endpoint endpoint_of(const struct sockaddr *address)
{
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
    struct endpoint endpoint;

    if (address->sa_family == AF_INET) {
        endpoint = (struct endpoint){{.family = ADDRESS_V4}, ntohs(v4->sin_port)};
        memcpy(endpoint.address.bytes, &v4->sin_addr, sizeof v4->sin_addr);
    } else {
        endpoint = (struct endpoint){{.family = ADDRESS_V6}, ntohs(v6->sin6_port)};
        memcpy(endpoint.address.bytes, &v6->sin6_addr, sizeof v6->sin6_addr);
    }
    return endpoint;
}
