/* What the verbs of `runcage sandbox` share: finding a sandbox, asking its warden, and reading values. */
#pragma once

#include "cmd/runcage/sandbox/verbs.h"
#include "libcontainer-c/session/lasting.h"

/* Where the verbs' relative paths start. */
#define WORKSPACE "/workspace"

/* Returns the whole ID for an ID, a name or an unambiguous prefix, or NULL. If the sandbox has ended, the
 * error says why. */
const char *client_find(const struct call *call, const char *given, struct error *err);

/* Finds a parked sandbox that `given` names, unless it names a live one. */
bool client_find_parked(const struct call *call, const char *given, struct session_record *record);

/* The next three take a whole ID. */

/* Sends the request, and returns the connection to read the answer from, or -1. */
int client_begin(const struct call *call, const char *id, const struct session_request *request,
                 struct error *err);

/* Turns an end whose status is not SESSION_DONE into an error, and returns false. */
bool client_fail(const struct call *call, const char *id, const struct session_end *end, struct error *err);

/* A whole request. `answer` may be NULL. `end` is filled in on failure too. */
MUST_CHECK bool client_call(const struct call *call, const char *id, const struct session_request *request,
                            struct bytes *answer, struct session_end *end, struct error *err);

/* A whole request that is answered with JSON, which is decoded into `out`. */
MUST_CHECK bool client_query(const struct call *call, const char *id, const struct session_request *request,
                             const struct schema *schema, void *out, struct error *err);

/* The last of a flag's values, or NULL. Flags whose empty value must be an error are parsed as lists. */
const char *last_value(string_list values);

/* A NULL `text` gives 0, which means no timeout. */
MUST_CHECK bool timeout_parse(const char *text, uint64_t *ms, struct error *err);
MUST_CHECK bool pid_parse(const char *text, uint32_t *pid, struct error *err);

/* The time between two moments, to the second and for a person to read: "45s", "12m03s", "7h59m". */
const char *span_text(struct arena *arena, uint64_t from_ms, uint64_t to_ms);

/* Prints JSON on one line, so that no text in it can drive a terminal. */
void print_json_line(struct bytes text);
