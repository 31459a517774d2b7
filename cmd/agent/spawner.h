/* On Linux itself the agent has the spawner fork its commands and operations. The spawner is in the sandbox's
 * cgroup and is confined as far as all commands are alike, but like the agent it is outside the sandbox's pid
 * namespace. Its children are born as the agent's.
 *
 * The agent sends it the template, and then one end of a channel for each process. On that channel the
 * spawner answers MESSAGE_SPAWNED, and the agent gives the new child its standard I/O and its request. So the
 * agent never waits for a spawner that is frozen or starved. */
#pragma once

#include "base/file.h"

#include <sys/types.h>

/* The agent's end. */
struct spawner {
    int socket;       /* -1 where there is no spawner */
    int kill_counter; /* from cgroup_open_kill_counter, or -1 */
    uint64_t claimed_kills;
};

MUST_CHECK bool spawner_send_template(const struct spawner *spawner, struct bytes template,
                                      struct error *err);

/* Returns the agent's end of the new process's channel, or -1. */
int spawner_ask(const struct spawner *spawner, struct error *err);

/* The answer to MESSAGE_SPAWNED. */
MUST_CHECK bool spawner_equip_child(int channel, const int stdio[3], struct bytes request, struct error *err);

/* Whether the OOM killer has had a victim, since its count was `before`, that no other process was taken for.
 * The kernel does not say whom it has killed, but one kill can end only one command. */
bool spawner_claim_kill(struct spawner *spawner, uint64_t before);

/* The spawner's own main function, for a process that has called spawner_take_place. Its stdin is the socket.
 */
_Noreturn void spawner_main(void);
