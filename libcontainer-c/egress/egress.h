/* An execution's way out, as its warden sees it: membership of its network namespace's keeper. */
#pragma once

#include "libcontainer-c/egress/keeper.h"
#include "libcontainer-c/linux/process.h"

struct egress {
    struct arena *arena;
    const struct provenance *provenance;
    struct charter charter;
    int door;       /* for the keeper to let later members in by; -1 for none */
    int knock;      /* a DNS socket that no keeper holds yet; -1 for none */
    int connection; /* to the keeper; -1 for none */
    int cancel;     /* borrowed; once it is readable, nobody waits for a delivery; -1 for none */
    struct process_id keeper;
    const char *certificate; /* of the keeper's authority, or "" */
    const char *unanswered;  /* why no keeper came to a knock; may be NULL */
};

#define NO_EGRESS \
    ((struct egress){.charter.resolver_file = -1, .door = -1, .knock = -1, .connection = -1, .cancel = -1})

/* Joins the keeper that is at the other end of `connection`, which it takes. */
MUST_CHECK bool egress_join(struct egress *egress, int connection, struct error *err);

/* Listens in the namespace, and starts a keeper with the charter. If that allows nothing, the keeper waits
 * for egress_answer_knock. */
MUST_CHECK bool egress_open(struct egress *egress, int namespace, struct error *err);

/* For when `knock` is readable. */
void egress_answer_knock(struct egress *egress);

/* Once the workload is dead: asks for what it has sent to be delivered. Returns a descriptor of the egress's
 * own that is readable when there is no more to wait for, or -1 if there is nothing. */
int egress_start_leaving(struct egress *egress);

/* After that, with MEMBER_DELIVERS if the wait is over and otherwise why it was given up. It adds to the
 * outcome what was decided while the workload lived, and what was lost. The last to leave waits for the
 * keeper's end. */
void egress_leave(struct egress *egress, enum departure departure, struct outcome *outcome);
