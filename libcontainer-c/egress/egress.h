/* An execution's way out, as its warden sees it: membership of its network namespace's supervisor. */
#pragma once

#include "libcontainer-c/egress/supervisor.h"
#include "libcontainer-c/linux/process.h"

struct egress {
    struct arena *arena;
    const struct provenance *provenance;
    struct gateway_config gateway_config;
    int cgroup_fds; /* for the supervisor to let later members in by; -1 for none */
    int knock;      /* a DNS socket that no supervisor holds yet; -1 for none */
    int connection; /* to the supervisor; -1 for none */
    int cancel;     /* borrowed; once it is readable, nobody waits for a delivery; -1 for none */
    struct process_id supervisor;
    const char *certificate; /* of the supervisor's authority, or "" */
    const char *unanswered;  /* why no supervisor came to a knock; may be NULL */
};

#define NO_EGRESS     \
    ((struct egress){ \
        .gateway_config.resolver_file = -1, .cgroup_fds = -1, .knock = -1, .connection = -1, .cancel = -1})

/* Joins the supervisor that is at the other end of `connection`, which it takes. */
MUST_CHECK bool egress_join(struct egress *egress, int connection, struct error *err);

/* Listens in the namespace, and starts a supervisor with the gateway config. If that allows nothing, the
 * supervisor waits for egress_answer_knock. */
MUST_CHECK bool egress_open(struct egress *egress, int namespace, struct error *err);

/* For when `knock` is readable. */
void egress_answer_knock(struct egress *egress);

/* Once the workload is dead: asks for what it has sent to be delivered. Returns a descriptor of the egress's
 * own that is readable when there is no more to wait for, or -1 if there is nothing. */
int egress_start_leaving(struct egress *egress);

/* After that, with MEMBER_DELIVERS if the wait is over and otherwise why it was given up. It adds to the
 * outcome what was decided while the workload lived, and what was lost. The last to leave waits for the
 * supervisor's end. */
void egress_leave(struct egress *egress, enum departure departure, struct outcome *outcome);
