/* A lasting sandbox runs as many commands as its owner asks for. There is no daemon: its warden holds it, and
 * answers protocol/session.h on a socket in the state store. */
#pragma once

#include "libcontainer-c/protocol/session.h"
#include "libcontainer-c/protocol/session_record.h"
#include "libcontainer-c/sandbox/sandbox.h"
#include "libcontainer-c/session/recipe.h"

/* How a sandbox stems from an earlier one (revival.h). The last two keep its ID. */
enum descent { DESCENT_NONE, DESCENT_FORK, DESCENT_RESUMPTION, DESCENT_REWIND };

struct lasting_options {
    struct once_options once; /* without `args` */
    struct session_settings settings;
    const struct admission *chosen;  /* as in struct create_options; may be NULL */
    string_list allow_out, deny_out; /* how the network of `chosen` has been narrowed, for the recipe */
    enum descent descent;
    const struct sandbox_recipe *ancestor; /* NULL for DESCENT_NONE */

    /* If the sandbox has a project, and ends without being asked to, it is saved as this snapshot. May be
     * NULL. */
    const char *keep_as;
};

/* create.c. Leaves a warden behind that is not the caller's child, and returns once the sandbox takes
 * requests. `refused` says whether a failure is the profile's refusal, whose key the message names. */
MUST_CHECK bool lasting_create(struct arena *arena, const struct runtime *runtime,
                               const struct lasting_options *options, struct session_record *record,
                               bool *refused, struct error *err);

/* directory.c. These see only the sandboxes whose warden is alive. */

bool lasting_is_id(const char *text);

/* The principal of a tenant's sandboxes, in the audit log. */
const char *lasting_principal(struct arena *arena, const char *tenant);

/* The newest first. */
MUST_CHECK bool lasting_list(struct arena *arena, const struct runtime *runtime, session_record_list *records,
                             struct error *err);

/* Both fail with the code ENOENT if there is no such sandbox. lasting_read takes only a whole ID, and
 * lasting_find also a name or an unambiguous prefix. */
MUST_CHECK bool lasting_read(struct arena *arena, const struct runtime *runtime, const char *id,
                             struct session_record *record, struct error *err);
MUST_CHECK bool lasting_find(struct arena *arena, const struct runtime *runtime, const char *given,
                             struct session_record *record, struct error *err);

/* What lasting_find does, among the given records. */
MUST_CHECK bool lasting_choose(session_record_list records, const char *given, struct session_record *record,
                               struct error *err);

/* Returns a connection for one request, or -1, with the code ENOENT if there is no such sandbox. It does not
 * wait for the warden. */
int lasting_connect(const struct runtime *runtime, const char *id, struct error *err);

/* explain_end.c. Why a sandbox has ended: "wall time limit of 8h reached (limits.wallTime)". NULL if the
 * recent part of the log has no receipt for it. `tenant` may be NULL; otherwise only that tenant's sandboxes
 * are looked for. */
const char *lasting_explain_end(struct arena *arena, const struct runtime *runtime, const char *id,
                                const char *tenant);
