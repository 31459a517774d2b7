/* E2B's control routes, which take an API key: they create, find, pause and end a tenant's sandboxes. */
#include "cmd/api/e2b/routes.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/fd.h"
#include "base/parts.h"
#include "base/text.h"
#include "cmd/api/e2b/control.h"
#include "cmd/api/e2b/control_messages.h"
#include "cmd/api/e2b/listing.h"
#include "cmd/api/head.h"
#include "cmd/api/launcher.h"

#include <fnmatch.h>
#include <poll.h>
#include <string.h>

/* A body is parsed into a tree that is many times as large. The timeouts are E2B's defaults, in seconds. */
enum { MAX_BODY_BYTES = 256 << 10, DEFAULT_TIMEOUT = 300, OLDER_DEFAULT_TIMEOUT = 15 };

#define NOT_FOUND "The sandbox was not found: "

/* The newer SDKs repeat a request that gets a 429 or some 5xx, unless they are told that it is no use. */
bool control_refuse(struct request *request, unsigned status, const char *message)
{
    respond_header(request, "Should-Retry", "false");
    respond_error(request, status, "%s", message);
    return false;
}

bool control_refuse_as_launcher(struct request *request, const struct api_answer *answer)
{
    const char *message = answer->error.message;

    if (answer->kind == ANSWER_NO_SANDBOX)
        message = arena_format(request->arena, NOT_FOUND "%s", message);
    if (answer->kind != ANSWER_BUSY && answer->kind != ANSWER_UNHEALTHY)
        return control_refuse(request, launcher_status(answer), message);
    respond_error(request, launcher_status(answer), "%s", message);
    return false;
}

static bool refuse_as_warden(struct request *request, const struct session_end *end)
{
    switch (end->status) {
    case SESSION_SANDBOX_GONE:
        return control_refuse(request, 404, arena_format(request->arena, NOT_FOUND "%s", end->error.message));
    case SESSION_PAUSED:
        return control_refuse(request, 409, end->error.message);
    case SESSION_FORBIDDEN:
        return control_refuse(request, 403, end->error.message);
    case SESSION_OVER_LIMIT:
        if (text_equal(end->key, "limits.storage"))
            return control_refuse(request, 403, end->error.message);
        respond_error(request, 429, "%s", end->error.message);
        return false;
    default:
        return control_refuse(request, end->status == SESSION_INVALID ? 400 : 500, end->error.message);
    }
}

struct api_credential control_key(const struct request *request)
{
    return credential_of(CREDENTIAL_KEY, head_api_key(request));
}

bool control_identify(struct request *request)
{
    struct api_answer answer;

    if (!launcher_identify(request->channel, control_key(request), &answer))
        return control_refuse_as_launcher(request, &answer);
    request->tenant = answer.tenant;
    return true;
}

bool control_refuse_parameter(struct request *request, const char *name)
{
    return control_refuse(
        request, 400, arena_format(request->arena, "runcage does not know the parameter \"%.80s\"", name));
}

bool control_check_no_query(struct request *request)
{
    return request->query.count == 0 || control_refuse_parameter(request, request->query.items[0].key);
}

bool control_read_body(struct request *request, const struct schema *schema, void *out)
{
    struct bytes body;
    struct error err;

    return control_identify(request) && request_read_all(request, MAX_BODY_BYTES, &body) &&
           control_check_no_query(request) &&
           (control_parse(request->arena, body, schema, out, &err) ||
            control_refuse(request, 400, err.message));
}

/* What the launcher and the warden have said about the sandbox in the request's path. */
struct reply {
    bool may_be_parked; /* the caller will answer the client if the sandbox is parked */
    struct api_answer tokens;
    struct session_end end;
    struct bytes text;
};

/* Collects what the warden answers, up to the request's end. */
static bool hear_warden(struct request *request, int warden, struct reply *reply)
{
    struct session_message *message = arena_alloc(request->arena, 1, sizeof *message);
    string_list pieces = {0};

    do {
        if (request_wait(request, warden, POLLIN, NEVER) != WAIT_READY)
            return false;
        session_receive(warden, message);
        if (message->kind == SESSION_STDOUT)
            LIST_PUSH(request->arena, pieces,
                      arena_strndup(request->arena, message->payload.data, message->payload.length));
    } while (message->kind != SESSION_END);
    reply->text = part_of_text(strings_join(request->arena, pieces, ""));
    reply->end = message->end;
    return true;
}

static bool is_parked(const struct reply *reply)
{
    return reply->may_be_parked && reply->tokens.kind == ANSWER_PARKED;
}

static bool ask_once(struct request *request, struct session_request question, struct reply *reply)
{
    OWNED_FD warden =
        launcher_open(request->channel, control_key(request), request->wildcard, 0, &reply->tokens);
    struct error err;

    if (warden < 0)
        return !is_parked(reply) && control_refuse_as_launcher(request, &reply->tokens);
    if (!session_ask(warden, &question, &err))
        return control_refuse(request, 500, err.message);
    return hear_warden(request, warden, reply);
}

/* A sandbox that has ended while it was being asked may have been parked. */
static bool ask(struct request *request, struct session_request question, struct reply *reply)
{
    if (!ask_once(request, question, reply) ||
        (reply->may_be_parked && reply->end.status == SESSION_SANDBOX_GONE &&
         !ask_once(request, question, reply)))
        return false;
    return reply->end.status == SESSION_DONE || refuse_as_warden(request, &reply->end);
}

static bool decode(struct request *request, const struct reply *reply, const struct schema *schema, void *out)
{
    struct error err;

    return schema_parse(request->arena, "the warden's answer", reply->text, schema, out, &err) ||
           control_refuse(request, 500, err.message);
}

bool control_query(struct request *request, struct session_request question, const struct schema *schema,
                   void *out)
{
    struct reply reply = {0};

    return ask(request, question, &reply) && decode(request, &reply, schema, out);
}

bool control_remove_snapshot(struct request *request, const char *name, struct api_answer *answer)
{
    struct template_answer result;

    return launcher_template(request->arena, request->channel, control_key(request), 0,
                             &(struct template_request){TEMPLATE_REMOVE_ONE, .name = name}, &result, answer);
}

static void respond_with_nothing(struct request *request)
{
    respond(request, 204, NULL, (struct bytes){0});
}

static void respond_with_sandbox(struct request *request, unsigned status,
                                 const struct session_record *record, const struct api_answer *tokens)
{
    respond(request, status, JSON_TYPE,
            control_format_sandbox(request->arena, record, request->domain, tokens));
}

/* A base that the operator has named wins over E2B's two names for the default one. */
bool control_find_base(const struct request *request, const char *template, uint32_t *base)
{
    for (*base = 0; *base < request->bases.count; ++*base)
        if (text_equal(request->bases.items[*base], template))
            return true;
    *base = 0;
    return text_equal(template, "base") || text_equal(template, "code-interpreter-v1");
}

static bool is_older_route(const struct request *request)
{
    return !text_starts_with(request->path, "/v2/");
}

static void create_sandbox(struct request *request)
{
    struct session_record record;
    struct new_sandbox body;
    struct api_answer answer;
    uint32_t base = 0;

    if (!control_read_body(request, &new_sandbox_schema, &body))
        return;

    struct sandbox_request asked = control_translate(
        request->arena, &body, is_older_route(request) ? OLDER_DEFAULT_TIMEOUT : DEFAULT_TIMEOUT);
    const char *idempotency_key = request_header(request, "Idempotency-Key");

    if (!control_find_base(request, body.template, &base))
        asked.image = body.template;

    /* The header need not be UTF-8, which JSON must. */
    if (!text_is_empty(idempotency_key))
        asked.idempotency_key =
            arena_strdup(request->arena, digest_of(idempotency_key, strlen(idempotency_key)).hex);
    if (launcher_create(request->arena, request->channel, control_key(request), base, &asked, &record,
                        &answer))
        respond_with_sandbox(request, 201, &record, &answer);
    else
        control_refuse_as_launcher(request, &answer);
}

/* The older route shows only running sandboxes, and has no pages. */
static void list_sandboxes(struct request *request)
{
    const bool older = is_older_route(request);
    struct list_query listing = {.running = older, .limit = older ? UINT64_MAX : MAX_PAGE_LENGTH};
    const char *next_token = NULL;
    struct api_answer answer;
    session_record_list all;

    if (!launcher_list(request->arena, request->channel, control_key(request), &all, &answer)) {
        control_refuse_as_launcher(request, &answer);
        return;
    }
    if (!listing_parse(request->arena, request->query, &listing, &answer.error)) {
        control_refuse(request, 400, answer.error.message);
        return;
    }
    const session_record_list page = listing_select(request->arena, &listing, all, &next_token);
    struct json_writer *writer = json_begin(request->arena, JSON_ONE_LINE);

    json_open_array(writer, NULL);
    FOR_EACH (record, page)
        control_put_detail(writer, record, request->domain, NULL);
    json_close_array(writer);
    if (next_token)
        respond_header(request, "X-Next-Token", next_token);
    respond(request, 200, JSON_TYPE, json_end(writer));
}

static bool show_parked(struct request *request, struct session_record *record)
{
    struct api_answer answer;
    session_record_list all;

    if (!launcher_list(request->arena, request->channel, control_key(request), &all, &answer))
        return control_refuse_as_launcher(request, &answer);
    FOR_EACH (listed, all) {
        *record = *listed;
        if (text_equal(listed->id, request->wildcard))
            return true;
    }
    return control_refuse(request, 404, NOT_FOUND "it has been killed");
}

static bool show(struct request *request, struct reply *reply, struct session_record *record)
{
    reply->may_be_parked = true;
    return ask(request, (struct session_request){.ask = ASK_SHOW}, reply)
               ? decode(request, reply, &session_record_schema, record)
               : is_parked(reply) && show_parked(request, record);
}

static void get_sandbox(struct request *request)
{
    struct session_record record;
    struct reply reply = {0};

    if (!control_check_no_query(request) || !show(request, &reply, &record))
        return;

    struct json_writer *writer = json_begin(request->arena, JSON_ONE_LINE);
    control_put_detail(writer, &record, request->domain, is_parked(&reply) ? NULL : &reply.tokens);
    respond(request, 200, JSON_TYPE, json_end(writer));
}

static bool kill_parked(struct request *request)
{
    struct api_answer answer;

    return control_remove_snapshot(
               request, arena_format(request->arena, PARKED_PREFIX "%s", request->wildcard), &answer) ||
           control_refuse_as_launcher(request, &answer);
}

static void kill_sandbox(struct request *request)
{
    struct reply reply = {.may_be_parked = true};

    if (control_check_no_query(request) &&
        (ask(request, (struct session_request){.ask = ASK_DESTROY}, &reply) ||
         (is_parked(&reply) && kill_parked(request))))
        respond_with_nothing(request);
}

static struct session_request with_timeout(enum session_ask kind, struct maybe timeout, int64_t fallback)
{
    return (struct session_request){kind,
                                    .timeout_ms = (uint64_t)(timeout.set ? timeout.value : fallback) * 1000};
}

static void set_timeout(struct request *request)
{
    struct sandbox_change body;
    struct reply reply = {0};

    if (control_read_body(request, &timeout_schema, &body) &&
        ask(request, with_timeout(ASK_SET_TIMEOUT, body.timeout, 0), &reply))
        respond_with_nothing(request);
}

static void pause_sandbox(struct request *request)
{
    struct sandbox_change body;
    struct reply reply = {0};

    if (control_read_body(request, &pause_schema, &body) &&
        ask(request, (struct session_request){.ask = body.memory && !*body.memory ? ASK_PARK : ASK_PAUSE},
            &reply))
        respond_with_nothing(request);
}

static void resume(struct request *request, struct session_request question)
{
    const struct sandbox_request asked = {.ancestor = request->wildcard,
                                          .settings.timeout_ms = question.timeout_ms};
    struct reply reply = {.may_be_parked = true};
    struct session_record record;
    struct api_answer answer;

    if (ask(request, question, &reply) && decode(request, &reply, &session_record_schema, &record))
        respond_with_sandbox(request, reply.end.was_paused ? 201 : 200, &record, &reply.tokens);
    if (!is_parked(&reply))
        return;
    if (launcher_revive(request->arena, request->channel, control_key(request), &asked, &record, &answer))
        respond_with_sandbox(request, 201, &record, &answer);
    else
        control_refuse_as_launcher(request, &answer);
}

static void connect_to_sandbox(struct request *request)
{
    struct sandbox_change body;

    if (control_read_body(request, &connect_schema, &body))
        resume(request, with_timeout(ASK_RESUME, body.timeout, DEFAULT_TIMEOUT));
}

/* The route that connect has replaced. */
static void resume_sandbox(struct request *request)
{
    struct session_record record;
    struct sandbox_change body;
    struct reply reply = {0};

    if (!control_read_body(request, &resume_schema, &body) || !show(request, &reply, &record))
        return;
    if (!record.paused)
        control_refuse(request, 409, "the sandbox is running already");
    else if (body.auto_pause && *body.auto_pause != record.settings.pauses_on_timeout)
        control_refuse(request, 400, "autoPause: runcage cannot change this after the sandbox is created");
    else
        resume(request, with_timeout(ASK_RESUME, body.timeout, OLDER_DEFAULT_TIMEOUT));
}

static bool read_period(struct request *request, uint64_t *start, uint64_t *end)
{
    FOR_EACH (given, request->query) {
        if (!text_equal(given->key, "start") && !text_equal(given->key, "end"))
            return control_refuse_parameter(request, given->key);
        if (!number_parse_u64(given->value, text_equal(given->key, "start") ? start : end))
            return control_refuse(
                request, 400, arena_format(request->arena, "%s: expected seconds since 1970", given->key));
    }
    return true;
}

static void get_metrics(struct request *request)
{
    uint64_t start = 0;
    uint64_t end = UINT64_MAX;
    metrics_list samples;
    struct reply reply = {0};

    if (!read_period(request, &start, &end) ||
        !ask(request, (struct session_request){.ask = ASK_METRICS}, &reply) ||
        !decode(request, &reply, &metrics_list_schema, &samples))
        return;

    struct json_writer *writer = json_begin(request->arena, JSON_ONE_LINE);
    json_open_array(writer, NULL);
    FOR_EACH (sample, samples)
        if (sample->time_ms / 1000 >= start && sample->time_ms / 1000 <= end)
            control_put_metric(writer, sample);
    json_close_array(writer);
    respond(request, 200, JSON_TYPE, json_end(writer));
}

const struct route control_routes[] = {
    {"POST", "/v2/sandboxes", .serve = create_sandbox},
    {"POST", "/sandboxes", .serve = create_sandbox},
    {"GET", "/v2/sandboxes", .serve = list_sandboxes},
    {"GET", "/sandboxes", .serve = list_sandboxes},
    {"GET", "/sandboxes/*", .serve = get_sandbox},
    {"DELETE", "/sandboxes/*", .serve = kill_sandbox},
    {"POST", "/v2/sandboxes/*/connect", .serve = connect_to_sandbox},
    {"POST", "/sandboxes/*/connect", .serve = connect_to_sandbox},
    {"POST", "/sandboxes/*/resume", .serve = resume_sandbox},
    {"POST", "/sandboxes/*/pause", .serve = pause_sandbox},
    {"POST", "/sandboxes/*/timeout", .serve = set_timeout},
    {"GET", "/sandboxes/*/metrics", .serve = get_metrics},
    {0},
};

/* A 404 would not do for these, since the SDKs take it to mean that a template or a sandbox does not exist.
 */
static const struct {
    const char *pattern, *feature;
} missing_features[] = {
    {"/sandboxes/*/network", "changing a sandbox's network after it is created"},
    {"/sandboxes/*/refreshes", "refreshes (use timeout)"},
    {"/sandboxes/*/logs", "logs"},
    {"/v2/sandboxes/*/logs", "logs"},
    {"/sandboxes/metrics", "the metrics of several sandboxes at once"},
    {"/templates/tags", "changing a template's tags (give them to its build)"},
    {"/templates/*/tags", "listing a template's tags"},
    {"/volumes", "volumes"},
    {"/volumecontent", "volumes"},
    {"/secrets", "secrets that a client stores (the key's profile grants them)"},
};

bool control_refuse_missing_feature(struct request *request)
{
    FOR_EACH_IN_ARRAY (missing, missing_features) {
        if (fnmatch(missing->pattern, request->path, FNM_PATHNAME | FNM_LEADING_DIR) != 0)
            continue;
        if (control_identify(request))
            control_refuse(request, 501,
                           arena_format(request->arena, "runcage does not support %s", missing->feature));
        return true;
    }
    return false;
}
