/* What the gateway asks of its supervisor. If the supervisor has gone, each of these exits the gateway, which
 * cuts the sandbox's network off. */
#pragma once

#include "cmd/gateway/rules.h"

_Noreturn void supervisor_report_failure(const char *why);

/* Returns false if the decision could not be recorded, and then the connection must not be made. */
MUST_CHECK bool supervisor_report_allowed(const struct destination *destination);
void supervisor_report_denied(const struct destination *destination, enum network_reason reason);
void supervisor_report_traffic(const struct destination *destination, uint64_t sent, uint64_t received);
void supervisor_report_loss(const struct destination *destination, enum loss_cause cause, uint64_t bytes);
void supervisor_report_flushed(bool is_settled);

/* Whether the address is one of the host's own. If the supervisor cannot tell, the answer is yes. */
bool supervisor_is_own(const struct address *address);
bool supervisor_is_api(const struct address *address, uint16_t port);

/* A socket on the uplink, of type SOCK_STREAM or SOCK_DGRAM; or -1 with errno set. */
int supervisor_open_socket(enum address_family family, int type);
