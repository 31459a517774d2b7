/* HTTP requests through libcurl, with redirects and retries, to only the addresses that the job may reach. */
#pragma once

#include "cmd/gateway/rules.h"
#include "libcontainer-c/protocol/image.h"

#include <curl/curl.h>

struct http_client {
    struct arena *arena;
    CURL *curl;
    bool plain;                /* http: URLs are allowed */
    const struct rules *rules; /* NULL for the operator, who may reach any address */
    const char *proxy;         /* a request's network.proxy, or NULL */
    bool has_client_certificate;
};

/* Reads what TLS and name resolution need, and then confines the process. */
MUST_CHECK bool http_client_open(struct http_client *client, const struct image_job *job,
                                 const char *registry, struct error *err);

struct http_request {
    const char *url;
    const char *accept, *authorization; /* may be NULL; the latter follows no redirect to another origin */
    const char *form;                   /* a body to POST, or NULL */
    uint64_t max_bytes;
    bool spools; /* the body goes to the spool file, and has exactly `max_bytes` */
};

struct http_response {
    CURLcode result;
    long status;
    bool redirected;
    struct bytes body; /* for any status but 2xx, only its start */
};

/* Succeeds with a response of any status. */
MUST_CHECK bool http_send(struct arena *arena, struct http_client *client, const struct http_request *request,
                          struct http_response *response, struct error *err);

/* Returns the last response's header of this name and index, or NULL. */
const char *http_header(struct arena *arena, const struct http_client *client, const char *name,
                        size_t index);
const char *http_escape(struct arena *arena, const char *text);
