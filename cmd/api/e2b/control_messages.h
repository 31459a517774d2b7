/* The JSON of E2B's control routes. Nothing here does any I/O. */
#pragma once

#include "libcontainer-c/protocol/service.h"
#include "libcontainer-c/protocol/session.h"

/* The decoder of a STRICT_OBJECT, which refuses by name a field that it does not know or cannot honour. */
bool control_decode_strictly(const struct schema *schema, const struct json *value, void *out,
                             struct decoding *decoding);

/* clang-format off */
#define STRICT_OBJECT(type, ...) .decode = control_decode_strictly, .size = sizeof(type), FIELDS(__VA_ARGS__)
#define ONLY_EMPTY(key) {key, .class = CLASS_PASS}
#define NEVER_SUPPORTED(key) {key, .class = CLASS_REFUSE}
/* clang-format on */

/* A flag that may be absent is a pointer. */

struct e2b_network {
    string_list allow_out, deny_out;
    const bool *allows_public_traffic;
};

struct new_sandbox {
    const char *template;
    struct maybe timeout; /* in seconds */
    pair_list metadata, env;
    const bool *allows_internet;
    struct e2b_network network;
    bool auto_pause;
    struct auto_resume {
        bool enabled;
    } auto_resume;
};

/* The body of connect, resume, pause and timeout. Each schema admits only the fields of its route. */
struct sandbox_change {
    struct maybe timeout;
    const bool *auto_pause, *memory;
};

extern const struct schema new_sandbox_schema, connect_schema, resume_schema, pause_schema, timeout_schema;

/* An empty body counts as {}. A field that runcage does not know or cannot honour is refused by name. */
MUST_CHECK bool control_parse(struct arena *arena, struct bytes body, const struct schema *schema, void *out,
                              struct error *err);

/* Translates the body of a create for the launcher. `default_timeout` is in seconds. */
struct sandbox_request control_translate(struct arena *arena, const struct new_sandbox *body,
                                         int64_t default_timeout);

/* What create and connect answer with: its members, and the whole. */
void control_put_sandbox(struct json_writer *writer, const struct session_record *record, const char *domain,
                         const struct api_answer *tokens);
struct bytes control_format_sandbox(struct arena *arena, const struct session_record *record,
                                    const char *domain, const struct api_answer *tokens);

void control_put_date(struct json_writer *writer, const char *key, uint64_t ms);

/* `tokens` is NULL in a listing. */
void control_put_detail(struct json_writer *writer, const struct session_record *record, const char *domain,
                        const struct api_answer *tokens);
void control_put_metric(struct json_writer *writer, const struct metrics_sample *sample);
