/* The messages that the port proxy exchanges with a server in a sandbox: the head that it sends, and the
 * response that it reads, which is hostile. Each is taken apart and written anew, so that neither side sees
 * the other's framing. Nothing here does any I/O. */
#pragma once

#include "cmd/api/request.h"
#include "libcontainer-c/protocol/link.h"

#include <http_parser.h>

#define ACCESS_TOKEN_HEADER "X-Access-Token"
#define TRAFFIC_TOKEN_HEADER "E2B-Traffic-Access-Token"

/* No other protocol is switched to: in h2c, the client's later requests would carry its token inside. */
bool proxy_asks_for_websocket(const struct request *request);

/* The request must have passed head_check. */
struct bytes proxy_request_head(const struct request *request);

struct port_head {
    unsigned status;
    pair_list headers; /* without those that concern only one connection, or the body's framing */
    uint64_t length;   /* may be UNKNOWN_LENGTH */
};

/* Either function returns false if it wants no more. After the status 101, all that follows is the body. */
struct port_response_sink {
    bool (*take_head)(void *context, const struct port_head *head);
    bool (*take_body)(void *context, const char *bytes, size_t length);
    void *context;
};

struct port_response {
    enum port_response_progress {
        RESPONSE_IN_HEAD,
        RESPONSE_IN_BODY,
        RESPONSE_SWITCHED,
        RESPONSE_COMPLETE,
        RESPONSE_FAILED, /* `problem` says why */
    } progress;
    const char *problem;

    const struct request *request;
    struct port_response_sink sink;
    http_parser parser;
    size_t head_bytes;
    pair_list fields;
    byte_list text; /* the name or value that is being read */
    bool is_in_value;
};

void port_response_begin(struct port_response *response, const struct request *request,
                         struct port_response_sink sink);

/* Takes the server's next bytes. No bytes mean that it has closed the connection. */
void port_response_add(struct port_response *response, struct bytes bytes);
bool port_response_wants_more(const struct port_response *response);
