/* Sends a CONNECT request to an HTTP proxy, and reads the reply. */
#include "cmd/gateway/proxy.h"

#include "base/fd.h"
#include "base/text.h"
#include "cmd/gateway/http_syntax.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_REPLY_BYTES = 8192 };

bool proxy_ask_for_tunnel(int fd, const struct destination *destination)
{
    char request[2 * sizeof destination->host.text + 64];
    const char *host = destination->host.text;

    text_format(request, sizeof request, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n\r\n", host,
                destination->port, host, destination->port);
    return fd_write_all(fd, request, strlen(request));
}

enum tunnel proxy_read_reply(int fd)
{
    char reply[MAX_REPLY_BYTES];
    const ssize_t length = recv(fd, reply, sizeof reply, MSG_PEEK);
    struct http_reader reader;
    size_t used = 0;

    if (length <= 0)
        return length < 0 && errno == EAGAIN ? TUNNEL_PENDING : TUNNEL_REFUSED;
    http_start_response(&reader);

    const enum http_progress progress = http_read_response(&reader, reply, (size_t)length, true, NULL, &used);
    if (progress == HTTP_INCOMPLETE && used < sizeof reply)
        return TUNNEL_PENDING;
    return progress == HTTP_COMPLETE && reader.status / 100 == 2 && recv(fd, reply, used, 0) == (ssize_t)used
               ? TUNNEL_OPEN
               : TUNNEL_REFUSED;
}
