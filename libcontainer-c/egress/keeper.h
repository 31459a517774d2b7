/* The keeper: one small privileged process for each network namespace that has a gateway. It holds the
 * listeners, starts the gateway when there is traffic, serves it, and lasts until the last of the
 * namespace's containers ends. Each of those is a member, through its warden. */
#pragma once

#include "libcontainer-c/audit/records.h"
#include "libcontainer-c/egress/charter.h"

#include <sys/types.h>

enum listener { LISTENER_DNS_UDP, LISTENER_DNS_TCP, LISTENER_CONNECTIONS, LISTENERS };

struct member {
    struct arena arena;
    int connection; /* its warden's; anything that comes on it means that it is leaving */
    int door;       /* a listener in its state folder, where the next member knocks; may be -1 */
    struct provenance provenance;
    network_list ledger; /* since it joined */
};

struct keeper {
    struct arena arena;
    struct charter charter;
    int listeners[LISTENERS];
    int hosts_routes;
    LIST(struct member) members; /* the eldest first, in whose name decisions are logged */
    network_list ledger;
    enum { GATEWAY_DUE, GATEWAY_RUNNING, GATEWAY_GONE } phase;
    pid_t gateway;
    int requests, control;
};

/* For a process that has just been forked. `connection` leads to the first member. */
_Noreturn void keeper_main(struct keeper *keeper, int namespace, int connection);

/* keeper_gateway.c */
void gateway_start(struct keeper *keeper);
void gateway_serve(struct keeper *keeper);

/* Returns once all that the gateway has seen is in the ledgers. */
void gateway_flush(struct keeper *keeper);
void gateway_stop(struct keeper *keeper);

/* membership.c: what a keeper and a warden say to each other, each time a JSON document. */
struct greeting {
    struct provenance provenance; /* comes with the member's door */
};

struct welcome {
    const char *certificate; /* the authority's, or "" */
};

struct farewell {
    network_list ledger;
    bool last; /* so the keeper is about to exit */
};

extern const struct shape greeting_shape, welcome_shape, farewell_shape;

MUST_CHECK bool document_send(int connection, const struct shape *shape, const void *document, int fd,
                              struct error *err);
MUST_CHECK bool document_receive(struct arena *arena, int connection, const struct shape *shape,
                                 void *document, int *fd, struct error *err);
