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
    struct process_id keeper;
    const char *certificate; /* of the keeper's authority, or "" */
    const char *unanswered;  /* why no keeper came to a knock; may be NULL */
};

#define NO_EGRESS ((struct egress){.charter.resolver_file = -1, .door = -1, .knock = -1, .connection = -1})

/* Joins the keeper that is at the other end of `connection`, which it takes. */
MUST_CHECK bool egress_join(struct egress *egress, int connection, struct error *err);

/* Listens in the namespace, and starts a keeper with the charter. If that allows nothing, the keeper waits
 * for egress_answer_knock. */
MUST_CHECK bool egress_open(struct egress *egress, int namespace, struct error *err);

/* For when `knock` is readable. */
void egress_answer_knock(struct egress *egress);

/* Once the workload is dead: what was decided while it lived. The last to leave waits for the keeper's end.
 */
network_list egress_leave(struct egress *egress);
