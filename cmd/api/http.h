/* The HTTP server's main thread. It takes connections from the launcher, has libmicrohttpd start a thread for
 * each, and ends those that are late. */
#pragma once

#include "cmd/api/connection.h"
#include "cmd/api/tls.h"

/* The caller sets `control` and `settings`. `identity` is NULL without TLS. This starts threads, so the
 * process must be confined by then. */
MUST_CHECK bool http_open(struct http_server *server, const struct tls_identity *identity, struct error *err);

/* Returns when the launcher has asked the program to finish, and the last connection has ended. */
void http_run(struct http_server *server);
