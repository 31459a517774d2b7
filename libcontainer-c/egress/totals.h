/* The totals of a gateway's decisions, for each destination. Their size is bounded. */
#pragma once

#include "libcontainer-c/egress/supervisor.h"

/* Adds a decision or some traffic, and returns the entry that now holds it. The request must be valid. */
const struct network_entry *totals_add(struct arena *arena, network_list *totals,
                                       const struct gateway_request *request);

/* Whether the decision that was just added gets a record of its own in the audit log. The first few of each
 * entry do, and after those only each power of two, so that a workload cannot flood the log. */
bool totals_needs_record(const struct network_entry *entry);

/* Adds a REQUEST_LOST to the losses in the member's receipt. */
void totals_add_loss(struct member *member, const struct gateway_request *request);
