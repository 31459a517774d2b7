/* On Linux itself the agent has the spawner fork its commands and operations. The spawner is in the sandbox's
 * cgroup and is confined as far as all commands are alike, but like the agent it is outside the sandbox's pid
 * namespace. Its children are born as the agent's.
 *
 * The agent sends it the template, and then one end of a channel for each process. On that channel the
 * spawner answers MESSAGE_SPAWNED, and the agent gives the new child its standard I/O and its request. So the
 * agent never waits for a spawner that is frozen or starved. */
#pragma once

#include "base/file.h"

/* `spawner` is the agent's end of the socket between the two. */
MUST_CHECK bool spawner_send_template(int spawner, struct bytes template, struct error *err);

/* Returns the agent's end of the new process's channel, or -1. */
int spawner_ask(int spawner, struct error *err);

/* The answer to MESSAGE_SPAWNED. */
MUST_CHECK bool spawner_equip_child(int channel, const int stdio[3], struct bytes request, struct error *err);

/* The spawner's own main function, for a process that has called spawner_take_place. Its stdin is the socket.
 */
_Noreturn void spawner_main(void);
