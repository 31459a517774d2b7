/* Terminates TLS on a connection that is due a credential. The gateway is a server towards the workload, and
 * a client that verifies the real server. */
#pragma once

#include "cmd/gateway/authority.h"
#include "libcontainer-c/egress/protocol.h"

#include <event2/buffer.h>
#include <openssl/ssl.h>

struct interceptor {
    struct authority authority;
    EVP_PKEY *key; /* the key of every certificate that the workload is shown */
    SSL_CTX *to_workload, *to_server;
    const char *unread_roots;
};

/* This reads the system's OpenSSL configuration, so it must be called before the gateway confines itself. */
MUST_CHECK bool interceptor_prepare(struct interceptor *interceptor, const struct gateway_settings *settings,
                                    struct error *err);

/* Each returns a session that has yet to shake hands, or NULL. `already_read` holds the bytes that the
 * inspection has taken from the socket. */
SSL *interceptor_accept(struct interceptor *interceptor, const struct host_name *host, int fd,
                        struct evbuffer *already_read);
SSL *interceptor_connect(struct interceptor *interceptor, const struct host_name *host, int fd);
