/* Holds back what a workload sends until it is known to name no other host than the one it may reach. */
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
    size_t sniffed; /* of `held` */
    bool is_impatient, has_passed_undecided;
    struct http_requests requests;
    uint8_t reply[SERVER_HELLO_START_BYTES]; /* the first that the server said */
    size_t reply_length;
};

void inspection_start(struct inspection *inspection, const struct destination *destination,
                      enum inspection_stage stage);
void inspection_free(struct inspection *inspection);

/* Moves to `out` what has passed. After any other result than REASON_NONE, not even that is to be sent. */
enum network_reason inspection_run(struct inspection *inspection, struct evbuffer *out);

/* How many of the workload's bytes have neither passed nor been given up. */
size_t inspection_held_bytes(const struct inspection *inspection);

/* How long what is held should wait until inspection_stop_waiting; 0 if that would not let it pass. */
int inspection_patience_ms(const struct inspection *inspection);

/* For a client that sends a few bytes and waits for a reply. From now on they pass while undecided, and
 * should they still become TLS or HTTP, that is refused. It also lets a request that is held go on. */
void inspection_stop_waiting(struct inspection *inspection);

/* Whether it must hear the server's next bytes, if they are no more than `length`, and be run again. To
 * hear them may change them. Of bytes that it need not hear, it is told the number. */
bool inspection_listens(const struct inspection *inspection, size_t length);
void inspection_hear(struct inspection *inspection, struct evbuffer *said);
void inspection_skip(struct inspection *inspection, size_t length);

/* Whether there is no use in more of the workload's bytes until the server has spoken. */
bool inspection_awaits_server(const struct inspection *inspection);

/* Whether all that has passed is a TLS hello, or a request to read. Their sender waits for the answer. */
bool inspection_has_passed_no_content(const struct inspection *inspection);

/* Whether the server has given the connection's last response, whatever else it may say. */
bool inspection_has_heard_all(const struct inspection *inspection);
