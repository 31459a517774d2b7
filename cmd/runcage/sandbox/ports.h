/* Forwards on the command line: [HOSTPORT:]PORT. */
#pragma once

#include "cmd/runcage/sandbox/client.h"

/* The address that a forward listens on, as a format for its host port. */
#define FORWARD_ADDRESS "127.0.0.1:%u"

/* With no HOSTPORT, or with 0, `host_port` is 0 and the kernel chooses it. */
MUST_CHECK bool forward_parse(const char *text, struct port_forward *forward, struct error *err);

/* The values of --publish. */
typedef LIST(struct port_forward) forward_list;
MUST_CHECK bool forwards_parse(struct arena *arena, string_list texts, forward_list *forwards,
                               struct error *err);

/* Says on stderr where a published port is. */
void forward_announce(const struct port_forward *forward);

/* Has the sandbox's warden hold the forward, and fills in its host port. */
MUST_CHECK bool forward_start(const struct call *call, const char *id, struct port_forward *forward,
                              struct error *err);
