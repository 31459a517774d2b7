/* What a client sends to E2B's control routes: a body or, if it starts with "?", a listing's query. */
#include "tests/fuzz/support/fuzz.h"

#include "cmd/api/e2b/control_messages.h"
#include "cmd/api/e2b/listing.h"
#include "cmd/api/head.h"

MUTATE_AS_JSON

static void list(struct arena *arena, const char *target)
{
    struct session_record records[] = {{.id = "bbbbbbbbbbbbbbbbbbbb", .started_ms = 2000, .paused = true},
                                       {.id = "aaaaaaaaaaaaaaaaaaaa", .started_ms = 1000}};
    struct request request = {.arena = arena, .target = target};
    struct list_query query = {.limit = MAX_PAGE_LENGTH};
    const char *next_token = NULL;

    if (!head_read_query(&request, &err) || !listing_parse(arena, request.query, &query, &err))
        return;
    require(query.limit > 0 && query.limit <= MAX_PAGE_LENGTH);
    require(listing_select(arena, &query, (session_record_list){records, COUNT_OF(records), 0}, &next_token)
                .count <= query.limit);
}

/* What the api program accepts, the launcher must be able to read, and a client to read back. */
static void create(struct arena *arena, struct bytes input)
{
    struct new_sandbox body = {0};
    struct sandbox_request received = {0};
    const struct json *root = NULL;

    if (!control_parse(arena, input, &new_sandbox_schema, &body, &err))
        return;

    const struct sandbox_request asked = control_translate(arena, &body, 1);
    require(schema_parse(arena, "the request", schema_format(arena, &sandbox_request_schema, &asked),
                         &sandbox_request_schema, &received, &err));
    require(received.settings.timeout_ms > 0);

    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    control_put_detail(writer, &(struct session_record){.id = "a", .settings = received.settings}, "test",
                       NULL);
    require(json_parse(arena, "the detail", json_end(writer), JSON_STRICT, &root, &err));
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    const struct schema *const changes[] = {&connect_schema, &resume_schema, &pause_schema, &timeout_schema};

    if (input.data[0] == '?') {
        list(arena, input.data);
        return;
    }
    create(arena, input);
    FOR_EACH_IN_ARRAY (schema, changes)
        (void)!control_parse(arena, input, *schema, &(struct sandbox_change){0}, &err);
}
