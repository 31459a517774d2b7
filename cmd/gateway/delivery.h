/* What a workload has sent on a connection and its server has yet to get. A write succeeds long before that,
 * so once the workload has closed its socket, only the gateway can know that bytes were lost.
 *
 * It is no loss if the workload was there to be told, by a reset or by the server's answer. */
#pragma once

#include "cmd/gateway/workload_socket.h"

struct relay;

struct delivery {
    struct workload_socket socket;
    bool workload_has_closed; /* as far as is known; nothing is written to it from then on */
    bool was_orphaned;        /* its kernel went on sending after it had closed */
    bool was_reset;           /* its socket has gone, without an end of stream */
    bool was_cut_short;       /* at a time when that socket may have held more */

    bool may_have_backlog; /* the workload has sent since there was last none */
    bool server_has_spoken, server_ended_first;
    uint64_t answer_bytes; /* what the server has told the workload while there was a backlog */

    uint64_t last_pending;
    int64_t progress_at_ms;
};

/* The relay calls these: before each read from the workload, when that socket fails, and after it has read
 * bytes or the end from the server. */
void delivery_check_for_reset(struct relay *relay);
void delivery_note_reset(struct relay *relay);
void delivery_note_server(struct relay *relay, size_t length);

/* Whether the server has taken every byte, whoever is still there. */
bool delivery_is_complete(const struct relay *relay);

/* Whether the socket to the server still has bytes that are worth waiting for. */
bool delivery_is_in_flight(const struct relay *relay);

/* The bytes to wait for: none while the workload still has its socket, or if it does not want them sent. */
uint64_t delivery_pending(struct relay *relay);

/* To be called again and again while bytes are pending. */
bool delivery_has_stalled(struct relay *relay);

/* For a connection that is over: how many bytes were lost without the workload's knowledge. */
uint64_t delivery_lost(struct relay *relay);

/* For the same: whether the workload's own kernel may have dropped some, likewise. */
bool delivery_was_cut_short(const struct relay *relay);
