/* In a rewind, a new warden takes a sandbox's ID over from the old one, and each writes its own receipt. The
 * old one keeps the old files until the new one says that it runs, and parks them if that word never comes.
 */
#pragma once

#include "libcontainer-c/session/server/server.h"

/* For the new warden, once it is admitted. Ends the sandbox, and returns the connection to the old warden. */
int succession_begin(const struct runtime *runtime, const char *id, struct error *err);

/* Gives the new sandbox the deadline, the forwards and the pause of the old. */
MUST_CHECK bool succession_restore(struct server *server, const struct sandbox_recipe *old,
                                   struct error *err);

void succession_confirm(int predecessor);

/* Returns once the old warden has parked the sandbox, and adds what became of it to `err`. */
void succession_give_up(int predecessor, const char *id, struct error *err);

/* For the old warden, after server_close. */
void succession_await(const struct server *server);
