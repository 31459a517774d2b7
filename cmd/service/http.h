/* One client's connection to `serve`. It carries one request at a time. */
#pragma once

#include "cmd/service/service.h"

#include <event2/buffer.h>
#include <http_parser.h>

struct connection {
    TAILQ_ENTRY(connection) link;
    struct service *service;
    struct tenant *tenant;
    struct bufferevent *stream;
    struct event *deadline;
    enum { AWAITING, READING, WORKING, WRITING, LINGERING } phase;
    size_t bytes; /* of the request or the response, and counted among the tenant's */
    bool last;    /* no request follows this one */
    struct job *job;

    /* The request. What does not fit these is of no interest. */
    http_parser parser;
    char target[128], header[16];
    bool in_value, expects;
    struct evbuffer *body;
    enum http_status objection; /* 0 for none */
};

struct response {
    enum http_status status;
    const char *type;      /* NULL for JSON */
    const char *headers;   /* each with its line end; may be NULL */
    struct evbuffer *body; /* is freed */
};

/* http.c */
void respond(struct connection *connection, struct response response);
void respond_with_error(struct connection *connection, enum http_status status, const char *headers,
                        const char *message);

/* routes.c: answers a whole request, now or when its job is done. */
void route(struct connection *connection);

/* metrics.c */
void metrics_print(const struct service *service, struct evbuffer *out);
