/* A tunnel through an HTTP proxy, on a socket that is connected to it. */
#pragma once

#include "cmd/gateway/rules.h"

MUST_CHECK bool proxy_ask_for_tunnel(int fd, const struct destination *destination);

enum tunnel { TUNNEL_PENDING, TUNNEL_OPEN, TUNNEL_REFUSED };

/* Takes nothing from the socket until the whole reply has arrived, and leaves the bytes that follow the
 * reply. */
enum tunnel proxy_read_reply(int fd);
