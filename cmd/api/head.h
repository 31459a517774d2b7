/* The head of an HTTP message: what makes a client's well-formed, what it addresses, and how one is written.
 * Nothing here does any I/O. */
#pragma once

#include "cmd/api/request.h"

#define SANDBOX_ID_HEADER "E2b-Sandbox-Id"
#define SANDBOX_PORT_HEADER "E2b-Sandbox-Port"
#define LAST_CHUNK "0\r\n\r\n"

bool head_allows_in_value(char character);
bool head_is_token(const char *text);
const char *head_trim(struct arena *arena, const char *value);

/* The first value of that name, or NULL. */
const char *head_find(pair_list headers, const char *name);

/* Whether any header of that name has `token` in its comma-separated list. */
bool head_lists(pair_list headers, const char *name, const char *token);

/* UNKNOWN_LENGTH for a chunked body. It can be relied on once head_check has passed. */
uint64_t head_body_length(const struct request *request);
bool head_response_has_body(const char *method, unsigned status);

/* Refuses what a proxy in front, or a server in a sandbox, could read differently than runcage does. */
MUST_CHECK bool head_check(const struct request *request, struct error *err);

/* These fill in `request->address` and `request->query`. */
MUST_CHECK bool head_read_address(struct request *request, struct error *err);
MUST_CHECK bool head_read_query(struct request *request, struct error *err);

/* Decodes the percent escapes in `length` bytes of text. Returns NULL if one of them is a NUL. */
char *head_unescape(struct arena *arena, const char *text, size_t length);

/* The API key in the value of an Authorization header, or NULL if that has none or is NULL itself. */
const char *head_bearer_key(const char *authorization);

/* The API key in X-API-Key or after "Authorization: Bearer", or NULL. */
const char *head_api_key(const struct request *request);

struct bytes head_format(struct arena *arena, const char *first_line, pair_list headers);

/* Frames a piece of a chunked body. */
struct bytes head_make_chunk(struct arena *arena, struct bytes piece);
