#include "cmd/api/router.h"

#include "base/text.h"
#include "cmd/api/e2b/routes.h"
#include "cmd/api/exchange.h"
#include "cmd/api/head.h"
#include "cmd/api/proxy.h"
#include "cmd/api/v1.h"

#include <string.h>

enum { MAX_HEAD_BYTES = 16384 };

enum audience { FOR_OWN_CLIENTS, FOR_E2B_CONTROL, FOR_ENVD_PORT, FOR_INTERPRETER_PORT };

static const struct route_table {
    const struct route *routes;
    enum audience audience;
} tables[] = {
    {own_routes, FOR_OWN_CLIENTS},      {control_routes, FOR_E2B_CONTROL},
    {template_routes, FOR_E2B_CONTROL}, {snapshot_routes, FOR_E2B_CONTROL},
    {process_routes, FOR_ENVD_PORT},    {file_routes, FOR_ENVD_PORT},
    {filesystem_routes, FOR_ENVD_PORT}, {interpreter_routes, FOR_INTERPRETER_PORT},
};

static bool is_reachable(const struct request *request, enum audience audience, const struct route *route)
{
    if (request->address.sandbox)
        return audience == (request->address.port == ENVD_PORT ? FOR_ENVD_PORT : FOR_INTERPRETER_PORT);
    return audience == FOR_OWN_CLIENTS ||
           (request->over_tcp && (audience == FOR_E2B_CONTROL || route->address_is_optional));
}

/* The path is compared with its escapes, so that "/healthz%00x" or "%2F" cannot pass for something else. */
static bool matches_path(struct request *request, const char *pattern)
{
    const char *path = request->path;

    request->wildcard = NULL;
    for (const char *star; (star = strchr(pattern, '*')); pattern = star + 1) {
        if (strncmp(path, pattern, (size_t)(star - pattern)) != 0)
            return false;
        path += star - pattern;

        const size_t length = strcspn(path, "/");
        if (length == 0 || !(request->wildcard = head_unescape(request->arena, path, length)))
            return false;
        path += length;
    }
    return text_equal(path, pattern);
}

/* If there is no route, `methods` has those that the path does take. */
static const struct route *find_route(struct request *request, string_list *methods)
{
    FOR_EACH_IN_ARRAY (table, tables) {
        for (const struct route *route = table->routes; route->serve; route++) {
            if (!is_reachable(request, table->audience, route) || !matches_path(request, route->path))
                continue;
            exchange_of(request)->connection->has_e2b_errors = table->audience != FOR_OWN_CLIENTS;
            if (text_equal(route->method, request->method))
                return route;
            LIST_PUSH(request->arena, *methods, route->method);
        }
    }
    return NULL;
}

static void serve_route(struct request *request)
{
    string_list methods = {0};
    const struct route *route = find_route(request, &methods);
    struct error err;

    if (!route && methods.count == 0) {
        respond_error(request, MHD_HTTP_NOT_FOUND, "there is no such path");
    } else if (!route) {
        respond_header(request, "Allow", strings_join(request->arena, methods, ", "));
        respond_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "that method is not allowed here");
    } else if (!head_read_query(request, &err)) {
        respond_error(request, MHD_HTTP_BAD_REQUEST, "%s", err.message);
    } else {
        route->serve(request);
    }
}

/* The Unix socket has only runcage's own routes, and so no addresses. */
static bool accept_head(struct request *request)
{
    struct error err;

    if (exchange_of(request)->head_bytes > MAX_HEAD_BYTES) {
        respond_error(request, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE, "the headers are larger than 16KiB");
        return false;
    }
    if (head_check(request, &err) && (!request->over_tcp || head_read_address(request, &err)))
        return true;

    /* Nobody can tell where a malformed request ends and the next begins. */
    respond_header(request, "Connection", "close");
    respond_error(request, MHD_HTTP_BAD_REQUEST, "%s", err.message);
    return false;
}

static void dispatch(struct request *request)
{
    struct connection *connection = exchange_of(request)->connection;

    if (text_starts_with(request->path, "/v1/"))
        connection->has_e2b_errors = false;
    if (!accept_head(request))
        return;
    if (!request->address.sandbox) {
        if (!request->over_tcp || !control_refuse_missing_feature(request))
            serve_route(request);
        return;
    }
    connection->has_e2b_errors = true;
    if (request->address.port == ENVD_PORT || interpreter_takes(request))
        serve_route(request);
    else
        proxy_serve(request);
}

/* The error does nothing if the route has answered, as it should have. */
void router_serve(struct request *request)
{
    dispatch(request);
    respond_error(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "the server gave no answer");
}
