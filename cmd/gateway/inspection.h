/* Holds back what a workload sends until it is known to name only the host that the connection was allowed
 * for. Otherwise a workload could reach any site that shares a server with an allowed one. */
#pragma once

#include "cmd/gateway/http_request.h"
#include "cmd/gateway/sniff.h"
#include "cmd/gateway/tls_hello.h"

struct inspection {
    enum inspection_stage {
        INSPECT_FIRST_BYTES,
        INSPECT_HELLO,
        AWAIT_SERVER_HELLO,
        INSPECT_SECOND_HELLO,
        INSPECT_REQUESTS,
        AWAIT_UPGRADE,
        INSPECTION_OVER, /* the rest passes unread */
    } stage;
    const struct destination *destination;
    struct evbuffer *held; /* the caller adds the workload's bytes here */

    struct sniffer sniffer;
    size_t sniffed; /* how many bytes of `held` the sniffer has seen */
    bool is_impatient, has_passed_undecided;
    struct http_requests requests;
    uint8_t reply[SERVER_HELLO_START_BYTES]; /* the first bytes that the server sent */
    size_t reply_length;
};

void inspection_start(struct inspection *inspection, const struct destination *destination,
                      enum inspection_stage stage);
void inspection_free(struct inspection *inspection);

/* Moves to `out` the bytes that have passed. After a result other than REASON_NONE, nothing in `out` may be
 * sent. */
enum network_reason inspection_run(struct inspection *inspection, struct evbuffer *out);

/* How many of the workload's bytes have neither passed nor been given up. */
size_t inspection_held_bytes(const struct inspection *inspection);

/* How long the caller should wait before it calls inspection_stop_waiting; 0 if that call would release
 * nothing. */
int inspection_patience_ms(const struct inspection *inspection);

/* For a client that sends a few bytes and waits for a reply. From now on bytes pass even while their protocol
 * is undecided, and the connection is denied if they later turn out to be TLS or HTTP. This also releases an
 * HTTP request that is being held. */
void inspection_stop_waiting(struct inspection *inspection);

/* inspection_listens says whether the inspection must see the server's next bytes, of which there are at most
 * `length`. If so, the caller passes them to inspection_hear, which may change them. If not, the caller only
 * tells inspection_skip how many there were. */
bool inspection_listens(const struct inspection *inspection, size_t length);
void inspection_hear(struct inspection *inspection, struct evbuffer *said);
void inspection_skip(struct inspection *inspection, size_t length);

/* Whether the workload's socket should not be read until the server has sent something. */
bool inspection_awaits_server(const struct inspection *inspection);

/* Whether all that has passed is a TLS hello, or a GET or HEAD request. The sender of those waits for an
 * answer, and so notices by itself if they are lost. */
bool inspection_has_passed_no_content(const struct inspection *inspection);

/* Whether the server has finished the connection's last response. Anything that it sends after that is
 * dropped. */
bool inspection_has_heard_all(const struct inspection *inspection);
