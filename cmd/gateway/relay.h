/* Carries a connection's bytes both ways, the workload's through the inspection. Each direction ends by
 * itself, so a client may finish sending and still read its reply. */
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
    enum network_reason denial; /* why it failed, if the inspection is why */
};

void relay_start(struct relay *relay, const struct destination *destination, enum inspection_stage stage,
                 struct pipes *pipes);
void relay_free(struct relay *relay, bool with_reset);

/* Takes what the workload has sent, up to the first bytes that pass. It needs no server yet. */
enum io relay_take_first_bytes(struct relay *relay);

/* Moves a little each way. It never gives IO_ENDED. */
enum io relay_step(struct relay *relay);

/* Whether neither direction has more to carry that anyone would read. */
bool relay_is_over(const struct relay *relay);
