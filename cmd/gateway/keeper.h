/* What the gateway asks of its keeper. If the keeper has gone, these exit, which shuts the network. */
#pragma once

#include "cmd/gateway/rules.h"

_Noreturn void keeper_report_failure(const char *why);

/* False if it could not be recorded. */
MUST_CHECK bool keeper_report_allowed(const struct destination *destination);
void keeper_report_denied(const struct destination *destination, enum network_reason reason);
void keeper_report_traffic(const struct destination *destination, uint64_t sent, uint64_t received);
void keeper_report_loss(const struct destination *destination, enum loss_cause cause, uint64_t bytes);
void keeper_report_flushed(bool is_settled);

/* If the keeper cannot tell, it is. */
bool keeper_is_own(const struct address *address);

/* A socket on the uplink, of type SOCK_STREAM or SOCK_DGRAM; or -1 with errno set. */
int keeper_open_socket(enum address_family family, int type);
