/* The JSON-RPC messages that `mcp` sends, in the form that the client's revision of MCP asks for. Only the
 * main thread sends any. */
#pragma once

#include "spec/json.h"

/* This revision has no `initialize`: each request names it, and each result says what kind it is. */
#define STATELESS_REVISION "2026-07-28"
#define META_PREFIX "io.modelcontextprotocol/"

enum rpc_error {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    NO_SUCH_METHOD = -32601,
    INVALID_PARAMS = -32602,
    NO_SUCH_RESOURCE = -32002, /* only before the stateless revision */
    UNSUPPORTED_REVISION = -32022,
};

/* A request, as far as its answer depends on it. */
struct asker {
    const char *id;             /* as JSON, so that 1 and "1" differ */
    const char *progress_token; /* as JSON; NULL if the client wants no progress */
    bool is_stateless;
    bool lacks_links; /* its revision is older than resource links */
};

/* Returns a string or a number as JSON, and NULL for any other value. */
const char *id_text(struct arena *arena, const struct json *id);

/* Returns NULL unless the member is a string. */
const char *text_of(const struct json *object, const char *key);

/* Copies a value that was parsed. */
void json_put_tree(struct json_writer *writer, const char *key, const struct json *value);

/* Parses JSON that is part of this program. */
const struct json *parse_own(struct arena *arena, const char *text);

void put_server_info(struct json_writer *writer, const char *key);

/* Opens the result's object, and result_send closes it. */
enum result_kind { PLAIN_RESULT, CACHEABLE_RESULT };
struct json_writer *result_begin(struct arena *arena, const struct asker *asker, enum result_kind kind);
void result_send(const struct asker *asker, struct json_writer *writer);

/* `data` may be NULL. */
void error_send(const char *id, enum rpc_error code, const char *message, const struct json *data);

/* `params` is JSON. */
void notification_send(const char *method, const char *params);
