/* Adds up denied attempts by destination. A gateway's `network` events give running totals, but only now
 * and then; every container that shares the gateway repeats them in its receipt. So for each gateway it is
 * the highest count that holds, and not the sum. */
#pragma once

#include "libcontainer-c/audit/query.h"

struct denials {
    struct arena *arena;
    tally_list *totals;
    void *by_gateway, *by_destination; /* search trees */
};

#define OWNED_DENIALS CLEANUP(denials_close) struct denials

/* It needs every record, in order. Those that are not `wanted` add nothing. */
void denials_add(struct denials *denials, const struct json *record, bool wanted);
void denials_close(struct denials *denials);
