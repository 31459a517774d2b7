/* The HTTP server: it takes connections from the launcher, has libmicrohttpd read their requests, and keeps
 * those within bounds of size and time. */
#pragma once

#include "cmd/api/connection.h"

/* The caller sets `control`, `timeout_ms` and `bases`. */
MUST_CHECK bool http_open(struct http_server *server, struct error *err);

/* One round of the event loop. */
void http_step(struct http_server *server, bool wait);
