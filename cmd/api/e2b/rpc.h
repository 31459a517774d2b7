/* The Connect protocol with JSON, as E2B's clients speak it. A call goes to one sandbox:
 *
 *     OWNED_RPC rpc = {.request = request};
 *     if (rpc_accept(&rpc, &stat_schema, &message) && rpc_call(&rpc, &question, MAX_BYTES, &answer))
 *         rpc_reply(&rpc, writer);
 *
 * When a function here returns false, the call is over: the client has its error, or has gone. */
#pragma once

#include "cmd/api/e2b/envd.h"
#include "cmd/api/e2b/rpc_frames.h"
#include "cmd/api/e2b/rpc_message.h"

struct rpc {
    /* The route sets these. */
    struct request *request;
    bool streams;          /* requests and replies are frames */
    const char *keepalive; /* the JSON that an idle stream sends; NULL for none */

    /* rpc_open sets these. */
    const char *user;    /* from the Authorization header, or else DEFAULT_USER */
    uint64_t timeout_ms; /* from Connect-Timeout-Ms; 0 for none */
    int64_t deadline_ms; /* when rpc_receive ends the call with deadline_exceeded; NEVER for none */
    int warden;          /* a connection to the sandbox, for one request */

    /* These are rpc.c's own. */
    bool is_open, has_begun;
    int64_t keepalive_interval_ms, keepalive_due_ms;
    struct rpc_frame_reader reader;
    struct bytes unread;
    size_t held_bytes; /* of a streamed message, counted among what the tenant holds */
};

#define OWNED_RPC CLEANUP(rpc_close) struct rpc
void rpc_close(struct rpc *rpc);

/* Checks the headers and the access token, and connects to the sandbox. */
MUST_CHECK bool rpc_open(struct rpc *rpc);

/* rpc_open, and then reads the call's one request message into `out`, which the caller has zeroed. */
MUST_CHECK bool rpc_accept(struct rpc *rpc, const struct schema *schema, void *out);

/* After rpc_open, reads the next of the messages that a client streams into `out`, or sets `has_ended`. */
MUST_CHECK bool rpc_read_next(struct rpc *rpc, struct arena *arena, const struct schema *schema, void *out,
                              bool *has_ended);

/* Replaces `warden` by a new connection, for a call that has a second request for the sandbox. */
MUST_CHECK bool rpc_reconnect(struct rpc *rpc);

MUST_CHECK bool rpc_ask(struct rpc *rpc, const struct session_request *question);

/* Waits for one of poll's `events` on `warden`. Meanwhile it sends keepalives, and minds the deadline and the
 * client. */
MUST_CHECK bool rpc_wait(struct rpc *rpc, short events);

/* Waits likewise for the warden's next message. A SESSION_END is one like any other, whatever its status. */
MUST_CHECK bool rpc_receive(struct rpc *rpc, struct session_message *message);

/* Waits for the end. Any status but SESSION_DONE fails the call, and so does an answer of more than
 * `max_bytes`. `answer` gets all that came as SESSION_STDOUT, and may be NULL. */
MUST_CHECK bool rpc_collect(struct rpc *rpc, size_t max_bytes, struct bytes *answer);

/* rpc_ask, then rpc_collect. */
MUST_CHECK bool rpc_call(struct rpc *rpc, const struct session_request *question, size_t max_bytes,
                         struct bytes *answer);

/* Sends one message of a stream. The first makes the request endless. */
MUST_CHECK bool rpc_send(struct rpc *rpc, struct bytes json);

/* Each of these ends the call. rpc_reply ends `writer`, and sends {} if that is NULL. The two that
 * fail work at any point of any call, and return false. */
void rpc_reply(struct rpc *rpc, struct json_writer *writer);
bool rpc_fail(struct rpc *rpc, enum rpc_code code, const char *format, ...) PRINTF_LIKE(3, 4);
bool rpc_fail_with_end(struct rpc *rpc, const struct session_end *end);
