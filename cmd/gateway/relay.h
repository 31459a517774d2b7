/* Carries a connection's bytes both ways, and passes the workload's bytes through the inspection. Each
 * direction ends separately, so a client may finish sending and still read its reply. */
#pragma once

#include "cmd/gateway/delivery.h"
#include "cmd/gateway/flow.h"
#include "cmd/gateway/inspection.h"

struct relay {
    struct peer workload, server;
    struct flow up, down;
    struct inspection inspection;
    struct delivery delivery;
    struct pipes *pipes;
    enum network_reason denial; /* set if the inspection denied the connection */
};

void relay_start(struct relay *relay, const struct destination *destination, enum inspection_stage stage,
                 struct pipes *pipes);
void relay_free(struct relay *relay, bool with_reset);

/* Reads from the workload until some bytes have passed inspection. The server need not be connected yet. */
enum io relay_take_first_bytes(struct relay *relay);

/* Moves a few bytes each way. It never returns IO_ENDED: ask relay_is_over. */
enum io relay_step(struct relay *relay);

/* Whether neither direction has more to carry that anyone would read. */
bool relay_is_over(const struct relay *relay);
