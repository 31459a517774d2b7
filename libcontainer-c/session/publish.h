/* `once --publish`: ports on the host's loopback that lead into an ordinary run, for as long as it lasts. */
#pragma once

#include "libcontainer-c/protocol/session_record.h"
#include "libcontainer-c/sandbox/sandbox.h"

/* Returns the `companion` for struct create_options. `announce` is called for each port once the host listens
 * on it, before the command starts, and with the port that was chosen in place of a `host_port` of 0. */
const struct companion *publish_ports(struct arena *arena, const struct port_forward *ports, size_t count,
                                      void (*announce)(const struct port_forward *ports));
