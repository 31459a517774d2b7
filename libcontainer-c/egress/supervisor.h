/* The supervisor: one small privileged process for each network namespace that has a gateway. It holds the
 * listeners, starts the gateway when there is traffic, serves it, and lasts until the last of the
 * namespace's containers ends. Each of those is a member, through its warden. */
#pragma once

#include "libcontainer-c/audit/records.h"
#include "libcontainer-c/egress/gateway_config.h"

#include <sys/types.h>

enum listener { LISTENER_DNS_UDP, LISTENER_DNS_TCP, LISTENER_CONNECTIONS, LISTENERS };

/* A byte from a member's warden. If the connection ends without the next one, the member was interrupted. */
enum departure {
    MEMBER_STAYS,
    MEMBER_DELIVERS, /* its workload is dead, and it waits for what that has sent to arrive */
    MEMBER_OUT_OF_TIME,
    MEMBER_INTERRUPTED,
};

struct member {
    struct arena arena;
    int connection; /* its warden's; an enum departure comes on it */
    int cgroup_fds; /* a listener in its state directory, where the next member knocks; may be -1 */
    struct provenance provenance;
    network_list totals; /* since it joined */
    loss_list losses;
    enum departure departure;
    bool awaits_delivery; /* a flush has found bytes on their way */
};

struct supervisor {
    struct arena arena;
    struct gateway_config gateway_config;
    int listeners[LISTENERS];
    int diagnostics; /* for the gateway; may be -1 */
    int hosts_routes;
    LIST(struct member) members; /* the eldest first, in whose name decisions are logged */
    network_list totals;
    enum { GATEWAY_DUE, GATEWAY_RUNNING, GATEWAY_GONE } phase;
    pid_t gateway;
    int requests, control;
    bool is_settled;     /* as the gateway said at the latest flush */
    int64_t flush_at_ms; /* NEVER unless a member is leaving */
    int flush_pause_ms;
};

/* For a process that has just been forked. `connection` leads to the first member. */
_Noreturn void supervisor_main(struct supervisor *supervisor, int namespace, int connection);

/* supervisor_gateway.c */
void gateway_start(struct supervisor *supervisor);
void gateway_serve(struct supervisor *supervisor);

/* Returns once all that the gateway has seen is in the ledgers: false if bytes are still on their way. */
bool gateway_flush(struct supervisor *supervisor, enum flush_order order);
void gateway_stop(struct supervisor *supervisor);

/* membership.c: what a supervisor and a warden say to each other, each time a JSON document. */
struct greeting {
    struct provenance provenance; /* comes with the member's door */
};

struct welcome {
    const char *certificate; /* the authority's, or "" */
};

struct farewell {
    network_list totals;
    loss_list losses;
    bool last; /* so the supervisor is about to exit */
};

extern const struct schema greeting_schema, welcome_schema, farewell_schema;

MUST_CHECK bool document_send(int connection, const struct schema *schema, const void *document, int fd,
                              struct error *err);
MUST_CHECK bool document_receive(struct arena *arena, int connection, const struct schema *schema,
                                 void *document, int *fd, struct error *err);
