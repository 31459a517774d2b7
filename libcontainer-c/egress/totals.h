/* The sums of a gateway's decisions, in bounded room. */
#pragma once

#include "libcontainer-c/egress/supervisor.h"

/* Adds a decision or some traffic, and returns the entry that now holds it. The request must be valid. */
const struct network_entry *totals_add(struct arena *arena, network_list *totals,
                                       const struct gateway_request *request);

/* Whether an entry that has just been added to is due a record of its own in the audit log. */
bool totals_is_news(const struct network_entry *entry);

/* For REQUEST_LOST. */
void totals_add_loss(struct member *member, const struct gateway_request *request);
