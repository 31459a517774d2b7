/* The socket addresses at which the check's servers listen, and to which the probe connects. */
#pragma once

#include "base/compiler.h"

#include <netinet/in.h>
#include <sys/un.h>

struct socket_name {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t size;
};

/* Text that is no IP address gives the IPv4 address 0.0.0.0 with this port. */
struct socket_name socket_name_ip(const char *address, uint16_t port);

/* `path` is "@NAME" for an abstract socket. */
struct socket_name socket_name_unix(const char *path);
