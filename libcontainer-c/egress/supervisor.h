/* The supervisor is one small privileged process for each network namespace that has a gateway. It holds the
 * listeners, starts the gateway at the first traffic, and serves the gateway's requests. Each container in
 * the namespace is a member of it, through its warden, and it exits when the last member has left. */
#pragma once

#include "libcontainer-c/audit/records.h"
#include "libcontainer-c/egress/gateway_config.h"

#include <sys/types.h>

enum listener { LISTENER_DNS_UDP, LISTENER_DNS_TCP, LISTENER_CONNECTIONS, LISTENERS };

/* A member's warden sends one of these as a byte. If its connection ends instead, the member counts as
 * interrupted. */
enum departure {
    MEMBER_STAYS,
    MEMBER_DELIVERS, /* the member's workload is dead, and its warden waits for the sent bytes to arrive */
    MEMBER_OUT_OF_TIME,
    MEMBER_INTERRUPTED,
};

struct member {
    struct arena arena;
    int connection; /* the socket on which the member's warden sends an enum departure */

    /* A socket in the member's state directory, by which further containers join; may be -1. */
    int join_listener;

    struct provenance provenance;
    network_list totals; /* the gateway's decisions and traffic since the member joined */
    loss_list losses;
    enum departure departure;
    bool awaits_delivery; /* a flush has found bytes on their way */
};

struct supervisor {
    struct arena arena;
    struct gateway_config gateway_config;
    int listeners[LISTENERS];
    int diagnostics; /* the socket that the gateway gets as GATEWAY_DIAGNOSTICS; may be -1 */
    int denials;     /* a datagram socket to a warden that wants to hear of each denial; may be -1 */
    int hosts_routes;
    LIST(struct member) members; /* oldest first; decisions are logged in the oldest's name */
    network_list totals;
    enum { GATEWAY_DUE, GATEWAY_RUNNING, GATEWAY_GONE } phase;
    pid_t gateway;
    int requests, control;
    bool is_settled;     /* at the latest flush, no closed connection had bytes left to deliver */
    int64_t flush_at_ms; /* when to flush the gateway next; NEVER unless a member is leaving */
    int flush_pause_ms;
};

/* Call this in a process that has just been forked. `connection` leads to the first member. */
_Noreturn void supervisor_main(struct supervisor *supervisor, int namespace, int connection);

/* supervisor_gateway.c */
void gateway_start(struct supervisor *supervisor);

/* Serves one request. Returns false if the gateway has ended, or if the request completed a flush. */
bool gateway_serve(struct supervisor *supervisor);

/* Returns once all that the gateway has seen is in the totals. The result is false if bytes are still on
 * their way. */
bool gateway_flush(struct supervisor *supervisor, enum flush_order order);
void gateway_stop(struct supervisor *supervisor);

/* membership.c: what a supervisor and a warden say to each other, each time a JSON document. */
struct greeting {
    struct provenance provenance; /* the member's `join_listener` is sent along with this */
};

struct welcome {
    const char *certificate; /* the certificate of the gateway's certificate authority, or "" */
};

struct farewell {
    network_list totals;
    loss_list losses;
    bool last; /* this was the last member, so the supervisor is about to exit */
};

extern const struct schema greeting_schema, welcome_schema, farewell_schema;

MUST_CHECK bool document_send(int connection, const struct schema *schema, const void *document, int fd,
                              struct error *err);
MUST_CHECK bool document_receive(struct arena *arena, int connection, const struct schema *schema,
                                 void *document, int *fd, struct error *err);
