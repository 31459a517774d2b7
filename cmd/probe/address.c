/* Fills in socket addresses from text. */
#include "cmd/probe/address.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <string.h>

struct socket_name socket_name_ip(const char *address, uint16_t port)
{
    struct socket_name v4 = {.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}, .size = sizeof v4.v4};
    struct socket_name v6 = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}, .size = sizeof v6.v6};

    (void)inet_pton(AF_INET, address, &v4.v4.sin_addr);
    return inet_pton(AF_INET6, address, &v6.v6.sin6_addr) == 1 ? v6 : v4;
}

struct socket_name socket_name_unix(const char *path)
{
    struct socket_name name = {.local.sun_family = AF_UNIX};

    text_format(name.local.sun_path, sizeof name.local.sun_path, "%s", path);
    name.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name.local.sun_path));
    if (path[0] == '@')
        name.local.sun_path[0] = '\0';
    return name;
}
