/* Schemas that read Protobuf's JSON. A field may be named in camelCase or in snake_case, a number may be a
 * string, and null is the same as absent. A field that the schema lacks is refused by name, unless it is
 * empty. schema_bool, schema_string, schema_strings and schema_pairs serve as they are. */
#pragma once

#include "spec/schema.h"

bool rpc_decode_message(const struct schema *schema, const struct json *value, void *out,
                        struct decoding *decoding);
bool rpc_decode_enum(const struct schema *schema, const struct json *value, void *out,
                     struct decoding *decoding);

/* Like OBJECT_OF, with MEMBER rows whose keys are in camelCase. REQUIRED is honoured. */
#define RPC_MESSAGE(type, ...) .decode = rpc_decode_message, .size = sizeof(type), FIELDS(__VA_ARGS__)

/* An int, given by its name or its number. */
#define RPC_ENUM(table) \
    (&(const struct schema){.decode = rpc_decode_enum, .size = sizeof(int), .names = (table)})

extern const struct schema rpc_u32;   /* a uint32_t */
extern const struct schema rpc_bytes; /* a struct bytes, from base64; its `data` is NULL only if absent */
extern const struct schema rpc_empty; /* a message without fields; it stores nothing */

/* Takes either alphabet, with or without padding. */
MUST_CHECK bool rpc_decode_base64(struct arena *arena, const char *text, struct bytes *bytes);

enum rpc_parsed { MESSAGE_ACCEPTED, MESSAGE_REFUSED, MESSAGE_NOT_JSON };

enum rpc_parsed rpc_parse(struct arena *arena, struct bytes text, const struct schema *schema, void *out,
                          struct error *err);
