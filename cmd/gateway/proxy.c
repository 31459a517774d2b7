#include "cmd/gateway/proxy.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <http_parser.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_REPLY_BYTES = 8192, NO_BODY_AND_NO_MORE_HTTP = 2 };

bool proxy_ask_for_tunnel(int fd, const struct destination *destination)
{
    char request[2 * sizeof destination->host.text + 64];
    const char *host = destination->host.text;

    text_format(request, sizeof request, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n\r\n", host,
                destination->port, host, destination->port);
    return fd_write_all(fd, request, strlen(request));
}

static int on_head_end(http_parser *parser)
{
    *(bool *)parser->data = true;
    return NO_BODY_AND_NO_MORE_HTTP;
}

enum tunnel proxy_read_reply(int fd)
{
    static const http_parser_settings callbacks = {.on_headers_complete = on_head_end};
    char reply[MAX_REPLY_BYTES];
    const ssize_t length = recv(fd, reply, sizeof reply, MSG_PEEK);
    bool is_complete = false;
    http_parser parser;

    if (length <= 0)
        return length < 0 && errno == EAGAIN ? TUNNEL_PENDING : TUNNEL_REFUSED;
    http_parser_init(&parser, HTTP_RESPONSE);
    parser.data = &is_complete;

    const size_t used = http_parser_execute(&parser, &callbacks, reply, (size_t)length);
    if (HTTP_PARSER_ERRNO(&parser) != HPE_OK)
        return TUNNEL_REFUSED;
    if (!is_complete)
        return used < sizeof reply ? TUNNEL_PENDING : TUNNEL_REFUSED;
    return parser.status_code / 100 == 2 && recv(fd, reply, used, 0) == (ssize_t)used ? TUNNEL_OPEN
                                                                                      : TUNNEL_REFUSED;
}
