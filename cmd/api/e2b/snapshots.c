/* E2B's routes for snapshots and forks. A snapshot is removed, and started from, as a template. */
#include "cmd/api/e2b/routes.h"

#include "base/log.h"
#include "base/text.h"
#include "cmd/api/e2b/control.h"
#include "cmd/api/e2b/control_messages.h"
#include "cmd/api/e2b/listing.h"
#include "cmd/api/launcher.h"

#include <sys/param.h>

enum { MAX_FORKS = 20 };

struct snapshot_message {
    const char *name;
    bool memory;
    struct maybe count, timeout;
};

#define GIVEN(key, member, schema) MEMBER(struct snapshot_message, key, member, schema, OPTIONAL)
static const struct schema snapshot_schema = {STRICT_OBJECT(
    struct snapshot_message, GIVEN("name", name, &schema_string), GIVEN("memory", memory, &schema_bool))};
static const struct schema fork_schema = {STRICT_OBJECT(
    struct snapshot_message, GIVEN("count", count, MAYBE_BETWEEN(1, MAX_FORKS)),
    GIVEN("timeout", timeout, MAYBE_BETWEEN(0, INT32_MAX)), GIVEN("memory", memory, &schema_bool))};

static bool read_message(struct request *request, const struct schema *schema, struct snapshot_message *body)
{
    return control_read_body(request, schema, body) &&
           (!body->memory ||
            control_refuse(request, 400,
                           "memory: runcage does not support true: its snapshots and forks hold a sandbox's "
                           "files, and not its running processes"));
}

static bool take(struct request *request, const char *name, struct snapshot_summary *summary)
{
    return control_query(request,
                         (struct session_request){ASK_SNAPSHOT, .tag = name, .number = SNAPSHOT_REPLACE},
                         &snapshot_summary_schema, summary);
}

static void put_snapshot(struct json_writer *writer, struct snapshot_summary *summary)
{
    json_open_object(writer, NULL);
    json_put_string(writer, "snapshotID", summary->name);
    json_put_strings(writer, "names", (string_list){&summary->name, 1, 0});
    json_close_object(writer);
}

static bool check_name(struct request *request, const char *name)
{
    struct error err;

    if (!snapshot_name_check(name, &err))
        return control_refuse(request, 400, err.message);
    return !control_find_base(request, name, &(uint32_t){0}) ||
           control_refuse(request, 403,
                          arena_format(request->arena, "\"%s\" is one of the server's own bases", name));
}

static void create_snapshot(struct request *request)
{
    struct snapshot_summary summary;
    struct snapshot_message body;

    if (!read_message(request, &snapshot_schema, &body))
        return;

    const char *name = template_stored_name(request->arena, body.name);
    if ((name && !check_name(request, name)) || !take(request, name, &summary))
        return;

    struct json_writer *writer = json_begin(request->arena, JSON_ONE_LINE);
    put_snapshot(writer, &summary);
    respond(request, 201, JSON_TYPE, json_end(writer));
}

/* Snapshots are paged as sandboxes are, by their time and name. */
static bool parse_query(struct request *request, struct list_query *listing)
{
    pair_list paging = {0};
    struct error err;

    FOR_EACH (given, request->query) {
        if (text_equal(given->key, "limit") || text_equal(given->key, "nextToken"))
            LIST_PUSH(request->arena, paging, *given);
        else if (!text_equal(given->key, "sandboxID") && !text_equal(given->key, "name"))
            return control_refuse_parameter(request, given->key);
    }
    return listing_parse(request->arena, paging, listing, &err) || control_refuse(request, 400, err.message);
}

static void list_snapshots(struct request *request)
{
    const char *sandbox = pairs_find(request->query, "sandboxID");
    const char *name = template_stored_name(request->arena, pairs_find(request->query, "name"));
    struct list_query listing = {.limit = MAX_PAGE_LENGTH};
    session_record_list keys = {0};
    const char *next_token = NULL;
    struct api_answer answer;
    snapshot_list all;

    if (!launcher_list_snapshots(request->arena, request->channel, control_key(request), &all, &answer)) {
        control_refuse_as_launcher(request, &answer);
        return;
    }
    if (!parse_query(request, &listing))
        return;
    FOR_EACH (snapshot, all)
        if ((!sandbox || text_equal(sandbox, snapshot->sandbox)) &&
            (!name || text_equal(name, snapshot->name)))
            LIST_PUSH(request->arena, keys,
                      (struct session_record){.id = snapshot->name, .started_ms = snapshot->created_ms});

    const session_record_list page = listing_select(request->arena, &listing, keys, &next_token);
    struct json_writer *writer = json_begin(request->arena, JSON_ONE_LINE);

    json_open_array(writer, NULL);
    FOR_EACH (key, page)
        put_snapshot(writer, &(struct snapshot_summary){.name = key->id});
    json_close_array(writer);
    if (next_token)
        respond_header(request, "X-Next-Token", next_token);
    respond(request, 200, JSON_TYPE, json_end(writer));
}

static void put_fork(struct request *request, const struct sandbox_request *asked, struct json_writer *writer)
{
    OWNED_ARENA arena = {0};
    struct session_record record;
    struct api_answer answer;

    json_open_object(writer, NULL);
    if (launcher_revive(&arena, request->channel, control_key(request), asked, &record, &answer)) {
        json_open_object(writer, "sandbox");
        control_put_sandbox(writer, &record, request->domain, &answer);
    } else {
        json_open_object(writer, "error");
        json_put_u64(writer, "code", launcher_status(&answer));
        json_put_string(writer, "message", answer.error.message);
    }
    json_close_object(writer);
    json_close_object(writer);
}

/* The forks hold the layers of their snapshot, so it needs no name afterwards. */
static void fork_sandbox(struct request *request)
{
    struct snapshot_summary summary;
    struct snapshot_message body;
    struct api_answer answer;

    if (!read_message(request, &fork_schema, &body) || !take(request, NULL, &summary))
        return;

    const struct sandbox_request asked = {
        .ancestor = request->wildcard,
        .image = summary.name,
        .settings.timeout_ms = body.timeout.set ? (uint64_t)MAX(body.timeout.value * 1000, 1) : 0};
    struct json_writer *writer = json_begin(request->arena, JSON_ONE_LINE);

    json_open_array(writer, NULL);
    for (int64_t i = 0; i < (body.count.set ? body.count.value : 1); i++)
        put_fork(request, &asked, writer);
    json_close_array(writer);
    if (!control_remove_snapshot(request, summary.name, &answer))
        log_warning("remove a fork's snapshot: %s", answer.error.message);
    respond(request, 201, JSON_TYPE, json_end(writer));
}

const struct route snapshot_routes[] = {
    {"POST", "/sandboxes/*/snapshots", .serve = create_snapshot},
    {"GET", "/snapshots", .serve = list_snapshots},
    {"POST", "/sandboxes/*/fork", .serve = fork_sandbox},
    {0},
};
