/* What each path does. docs/openapi.json describes the same. */
#pragma once

#include "cmd/api/connection.h"

/* Acts on a request that has arrived whole. It is answered at once, or when the launcher has answered. */
void route_request(struct http_connection *connection, const char *method, const char *path);

/* The loop calls these when the connection's channel, or the parser's eventfd, is readable. */
void route_hear_launcher(struct http_connection *connection);
void route_hear_parser(struct http_server *server);
