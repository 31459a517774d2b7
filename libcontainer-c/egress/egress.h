/* A sandbox's network access, as its warden sees it. The sandbox is a member of the supervisor of its network
 * namespace, which a pod's containers share. */
#pragma once

#include "libcontainer-c/egress/supervisor.h"
#include "libcontainer-c/linux/process.h"

struct egress {
    struct arena *arena;
    const struct provenance *provenance;
    struct gateway_config gateway_config;
    int join_listener; /* a listener by which later containers join the supervisor; -1 for none */
    int idle_dns;      /* the DNS socket, while no supervisor has been started; -1 for none */
    int connection;    /* the socket that leads to the supervisor; -1 for none */
    int cancel;        /* borrowed; if readable, the wait for delivery is given up; -1 for none */
    int denials;       /* where a supervisor that is started names each denied destination; -1 for none */
    struct process_id supervisor;
    const char *certificate; /* the certificate of the supervisor's certificate authority, or "" */
    const char *unanswered;  /* why no supervisor could be started for a DNS query; may be NULL */
};

#define NO_EGRESS                                        \
    ((struct egress){.gateway_config.resolver_file = -1, \
                     .join_listener = -1,                \
                     .idle_dns = -1,                     \
                     .connection = -1,                   \
                     .denials = -1,                      \
                     .cancel = -1})

/* Joins the supervisor at the other end of `connection`, and takes ownership of that descriptor. */
MUST_CHECK bool egress_join(struct egress *egress, int connection, struct error *err);

/* Opens the gateway's listeners in the namespace, and starts a supervisor. If the profile allows no
 * destination, most sandboxes never need one, so it is started only at the first DNS query, to record the
 * denial. */
MUST_CHECK bool egress_open(struct egress *egress, int namespace, struct error *err);

/* Starts the supervisor. Call this when `idle_dns` becomes readable. */
void egress_start_on_demand(struct egress *egress);

/* Call this once the workload is dead, to have the bytes that it has sent delivered. Returns a borrowed
 * descriptor that becomes readable when the delivery is over, or -1 if there is nothing to wait for. */
int egress_start_leaving(struct egress *egress);

/* Call this after egress_start_leaving, with MEMBER_DELIVERS if the wait is over, and otherwise with the
 * reason for giving it up. It adds the network's totals and losses to the outcome. The last member to leave
 * waits for the supervisor to exit. */
void egress_leave(struct egress *egress, enum departure departure, struct outcome *outcome);
