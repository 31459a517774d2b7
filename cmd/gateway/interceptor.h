/* TLS on both sides of a connection that is due a credential: as a server towards the workload, and as a
 * client that verifies the real one. */
#pragma once

#include "cmd/gateway/authority.h"
#include "libcontainer-c/egress/protocol.h"

#include <event2/buffer.h>
#include <openssl/ssl.h>

struct interceptor {
    struct authority authority;
    EVP_PKEY *key; /* of every certificate that the workload is shown */
    SSL_CTX *to_workload, *to_server;
    const char *unread_roots;
};

/* Reads the system's OpenSSL configuration, so it comes before confinement. */
MUST_CHECK bool interceptor_prepare(struct interceptor *interceptor, const struct gateway_settings *settings,
                                    struct error *err);

/* Sessions that have yet to shake hands, or NULL. `already_read` is what was taken from the socket. */
SSL *interceptor_accept(struct interceptor *interceptor, const struct host_name *host, int fd,
                        struct evbuffer *already_read);
SSL *interceptor_connect(struct interceptor *interceptor, const struct host_name *host, int fd);
