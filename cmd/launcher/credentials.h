/* Works out who has sent a request, and derives the tokens of sandboxes.
 *
 * A token is the ID of an API key, followed by an HMAC under that key's secret of what the token opens. So it
 * needs no state, outlasts the server, and dies with the key. It is given only to a key of the sandbox's own
 * tenant, so whoever shows a right one needs no further check. */
#pragma once

#include "libcontainer-c/protocol/service.h"
#include "libcontainer-c/state/keys.h"

struct caller {
    uint64_t tenant;    /* see api_answer.tenant */
    struct api_key key; /* its ID is empty for a caller who has shown neither a key nor a token */
};

/* The tenant of all who came over TCP, and have shown nothing yet. */
#define STRANGERS ((uint64_t)NO_UID)

struct caller caller_of_key(const struct api_key *key);

/* Those who come to a tenant's public ports count as a tenant of their own, and cannot crowd the other out.
 */
struct caller caller_visiting(const char *tenant);

/* The caller's name in the audit log. */
const char *caller_principal(struct arena *arena, const struct caller *caller);

/* A token must be that of `sandbox`. A credential that is wrong or revoked fails with the code ENOENT. */
MUST_CHECK bool credential_check(const struct api_credential *credential, const char *sandbox,
                                 struct caller *caller, struct error *err);

MUST_CHECK bool token_derive(const struct api_key *key, enum credential_kind kind, const char *sandbox,
                             struct token *token, struct error *err);

/* Whether the link was signed with this access token. */
bool link_is_signed_by(const struct signed_link *link, const struct token *token);

/* Overwrites the stack below the caller's frame, where the functions above leave secrets. Every warden starts
 * with a copy of the launcher's memory, and passes that on to processes in its sandbox. */
void credentials_wipe_stack(void);
