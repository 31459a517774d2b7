/* Tracks the bytes that a workload has sent on a connection and the server has yet to get. A write succeeds
 * long before its bytes arrive, so once the workload has closed its socket, only the gateway can know that
 * bytes were lost.
 *
 * Bytes do not count as lost if the workload could still learn of it, by a reset or by the server's
 * answer. */
#pragma once

#include "cmd/gateway/workload_socket.h"

struct relay;

struct delivery {
    struct workload_socket socket;

    /* The workload is known to have closed its socket, so nothing more is written to it. */
    bool workload_has_closed;

    bool was_orphaned;  /* the kernel went on sending after the workload had closed */
    bool was_reset;     /* the workload's socket has gone without a FIN */
    bool was_cut_short; /* the reset came while the workload's socket may have held unsent bytes */

    bool may_have_backlog; /* the workload has sent bytes since the backlog was last seen empty */
    bool server_has_spoken, server_ended_first;
    uint64_t answer_bytes; /* what the server has told the workload while there was a backlog */

    uint64_t last_pending;
    int64_t progress_at_ms;
};

/* The relay calls delivery_check_for_reset before each read from the workload, delivery_note_reset when the
 * workload's socket fails, and delivery_note_server after it has read bytes, or the end of the stream, from
 * the server. */
void delivery_check_for_reset(struct relay *relay);
void delivery_note_reset(struct relay *relay);
void delivery_note_server(struct relay *relay, size_t length);

/* Whether every byte has been sent to the server, and the workload did not reset the connection. */
bool delivery_is_complete(const struct relay *relay);

/* Whether the socket to the server still has bytes that are worth waiting for. */
bool delivery_is_in_flight(const struct relay *relay);

/* The number of bytes to wait for. It is 0 while the workload still has its socket open, and if the bytes no
 * longer matter. */
uint64_t delivery_pending(struct relay *relay);

/* Whether the pending bytes have not moved for STALL_SECONDS. It must be called repeatedly to see
 * progress. */
bool delivery_has_stalled(struct relay *relay);

/* For a connection that is over: how many bytes were lost without the workload's knowledge. */
uint64_t delivery_lost(struct relay *relay);

/* For a connection that is over: whether the workload's own kernel may have dropped bytes without the
 * workload's knowledge. */
bool delivery_was_cut_short(const struct relay *relay);
