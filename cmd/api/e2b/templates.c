/* E2B's routes for templates: their names, their builds, and the uploads that COPY takes. */
#include "cmd/api/e2b/routes.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"
#include "base/text.h"
#include "cmd/api/e2b/control.h"
#include "cmd/api/e2b/control_messages.h"
#include "cmd/api/head.h"
#include "cmd/api/launcher.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>

#define ASKED(key, member, schema) MEMBER(struct template_request, key, member, schema, OPTIONAL)
static const struct schema register_schema = {
    STRICT_OBJECT(struct template_request, ASKED("name", name, &schema_string),
                  ASKED("alias", name, &schema_string), ASKED("tags", tags, &schema_strings),
                  ASKED("cpuCount", cpus, &schema_u64), ASKED("memoryMB", memory_mib, &schema_u64),
                  ASKED("minFreeDiskMb", disk_mib, &schema_u64)),
};

/* The last three only tell how the SDK has made the upload. */
struct step_message {
    struct build_step step;
    bool forces_upload, resolves_symlinks, gzip;
};

#define STEP(key, member, schema, presence) MEMBER(struct step_message, key, member, schema, presence)
static const struct schema step_schema = {
    STRICT_OBJECT(struct step_message, STEP("type", step.kind, ENUM_OF(step_names), REQUIRED),
                  STEP("args", step.args, &schema_strings, OPTIONAL),
                  STEP("filesHash", step.files_hash, &schema_string, OPTIONAL),
                  STEP("force", step.force, &schema_bool, OPTIONAL),
                  STEP("forceUpload", forces_upload, &schema_bool, OPTIONAL),
                  STEP("resolveSymlinks", resolves_symlinks, &schema_bool, OPTIONAL),
                  STEP("gzip", gzip, &schema_bool, OPTIONAL)),
};

struct start_message {
    struct recipe recipe;
    LIST(struct step_message) steps;
};

#define START(key, member, schema) MEMBER(struct start_message, key, member, schema, OPTIONAL)
static const struct schema start_schema = {
    STRICT_OBJECT(struct start_message, START("fromImage", recipe.from_image, &schema_string),
                  START("fromTemplate", recipe.from_template, &schema_string),
                  START("force", recipe.force, &schema_bool), START("steps", steps, LIST_OF(&step_schema)),
                  ONLY_EMPTY("startCmd"), ONLY_EMPTY("readyCmd"), ONLY_EMPTY("fromImageRegistry")),
};

/* What E2B's SDKs send for fromBaseImage(), and for a template that names no base. */
static bool is_e2b_base_image(const char *image)
{
    return text_equal(image, "e2bdev/base");
}

static bool ask(struct request *request, const struct template_request *asked, uint32_t base,
                struct template_answer *result, struct api_answer *answer)
{
    return launcher_template(request->arena, request->channel, control_key(request), base, asked, result,
                             answer) ||
           control_refuse_as_launcher(request, answer);
}

static struct json_writer *begin_object(struct request *request)
{
    struct json_writer *writer = json_begin(request->arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    return writer;
}

static void respond_with_object(struct request *request, unsigned status, struct json_writer *writer)
{
    json_close_object(writer);
    respond(request, status, JSON_TYPE, json_end(writer));
}

static bool names_base(const struct request *request, const char *name)
{
    return control_find_base(request, name, &(uint32_t){0});
}

static bool refuse_base(struct request *request, const char *name)
{
    return control_refuse(request, 403,
                          arena_format(request->arena, "\"%s\" is one of the server's own bases", name));
}

static void find_alias(struct request *request)
{
    const struct template_request asked = {TEMPLATE_FIND, .name = request->wildcard};
    struct template_answer result;
    struct api_answer answer;

    if (!control_identify(request) || !control_check_no_query(request) ||
        (!names_base(request, asked.name) && !ask(request, &asked, 0, &result, &answer)))
        return;

    struct json_writer *writer = begin_object(request);
    json_put_string(writer, "templateID", asked.name);
    json_put_bool(writer, "public", false);
    respond_with_object(request, 200, writer);
}

static void remove_template(struct request *request)
{
    const struct template_request asked = {TEMPLATE_REMOVE, .name = request->wildcard};
    struct template_answer result;
    struct api_answer answer;

    if (control_identify(request) && control_check_no_query(request) &&
        (!names_base(request, asked.name) || refuse_base(request, asked.name)) &&
        ask(request, &asked, 0, &result, &answer))
        respond(request, 204, NULL, (struct bytes){0});
}

static void register_build(struct request *request)
{
    struct template_request asked;
    struct template_answer result;
    struct api_answer answer;

    if (!control_read_body(request, &register_schema, &asked))
        return;
    asked.ask = TEMPLATE_REGISTER;

    const char *name = asked.name ? arena_strndup(request->arena, asked.name, strcspn(asked.name, ":")) : "";
    if ((names_base(request, name) && !refuse_base(request, name)) ||
        !ask(request, &asked, 0, &result, &answer))
        return;

    struct json_writer *writer = begin_object(request);
    json_put_string(writer, "templateID", result.name);
    json_put_string(writer, "buildID", result.build);
    json_put_bool(writer, "public", false);
    json_put_strings(writer, "names", (string_list){&result.name, 1, 0});
    json_put_strings(writer, "aliases", (string_list){&result.name, 1, 0});
    json_put_strings(writer, "tags", result.tags);
    respond_with_object(request, 202, writer);
}

/* The SDKs send no API key to the URL, so it has a token of its own. */
static void find_upload(struct request *request)
{
    const struct template_request asked = {TEMPLATE_FIND_UPLOAD, .files_hash = request->wildcard};
    const char *host = request_header(request, "Host");
    struct template_answer result;
    struct api_answer answer;

    if (!control_identify(request) || !control_check_no_query(request) ||
        !ask(request, &asked, 0, &result, &answer))
        return;

    struct json_writer *writer = begin_object(request);
    json_put_bool(writer, "present", result.present);
    json_put_string(writer, "url",
                    arena_format(request->arena, "%s://%s/uploads/%s?expiry=%" PRIu64 "&token=%s",
                                 request->is_https ? "https" : "http",
                                 host && text_is_printable(host) ? host : request->domain, asked.files_hash,
                                 result.expiry, answer.access_token.text));
    respond_with_object(request, 201, writer);
}

/* A receiver that has refused the upload closes the connection, and its reason is still there to read. */
static bool pass_upload_on(struct request *request, int receiver)
{
    struct bytes piece;

    do {
        if (!request_read(request, &piece) || request_wait(request, receiver, POLLOUT, NEVER) != WAIT_READY)
            return false;
    } while (session_send(receiver, piece.length > 0 ? SESSION_INPUT : SESSION_INPUT_END, piece.data,
                          piece.length) &&
             piece.length > 0);
    return request_wait(request, receiver, POLLIN, NEVER) == WAIT_READY;
}

static void take_upload(struct request *request)
{
    const char *expiry = request_query(request, "expiry");
    struct template_request asked = {.files_hash = request->wildcard};
    struct session_message *message = arena_alloc(request->arena, 1, sizeof *message);
    const uint64_t length = head_body_length(request);
    struct api_answer answer;

    if (!expiry || !number_parse_u64(expiry, &asked.expiry)) {
        control_refuse(request, 401, "this needs the URL that GET /templates/ID/files/HASH gives");
        return;
    }
    if (length != UNKNOWN_LENGTH && length > MAX_UPLOAD_BYTES) {
        control_refuse(request, 413, UPLOAD_TOO_LARGE);
        return;
    }
    OWNED_FD receiver = launcher_upload(request->channel, request_query(request, "token"), &asked, &answer);
    if (receiver < 0) {
        control_refuse_as_launcher(request, &answer);
        return;
    }
    if (!pass_upload_on(request, receiver))
        return;
    session_receive(receiver, message);
    if (message->kind == SESSION_END && message->end.status == SESSION_DONE)
        respond(request, 200, NULL, (struct bytes){0});
    else
        control_refuse(request, message->end.status == SESSION_OVER_LIMIT ? 413 : 500,
                       message->end.error.message);
}

static void start_build(struct request *request)
{
    struct start_message body;
    struct template_answer result;
    struct api_answer answer;
    uint32_t base = 0;

    if (!control_read_body(request, &start_schema, &body))
        return;

    struct template_request asked = {TEMPLATE_START, .build = request->wildcard, .recipe = body.recipe};
    struct recipe *recipe = &asked.recipe;
    FOR_EACH (message, body.steps)
        LIST_PUSH(request->arena, recipe->steps, message->step);
    if (is_e2b_base_image(recipe->from_image))
        recipe->from_image = NULL;
    if (!recipe->from_image && recipe->from_template &&
        control_find_base(request, recipe->from_template, &base))
        recipe->from_template = NULL;
    if (ask(request, &asked, base, &result, &answer))
        respond(request, 202, NULL, (struct bytes){0});
}

static void put_log(struct json_writer *writer, const struct template_answer *result)
{
    json_open_array(writer, "logs");
    FOR_EACH (entry, result->log)
        json_put_string(writer, NULL, entry->message);
    json_close_array(writer);
    json_open_array(writer, "logEntries");
    FOR_EACH (entry, result->log) {
        json_open_object(writer, NULL);
        control_put_date(writer, "timestamp", entry->time_ms);
        json_put_string(writer, "level", entry->level);
        json_put_string(writer, "message", entry->message);
        json_close_object(writer);
    }
    json_close_array(writer);
}

static bool read_log_offset(struct request *request, uint64_t *offset)
{
    FOR_EACH (parameter, request->query)
        if (!text_equal(parameter->key, "logsOffset") || !number_parse_u64(parameter->value, offset))
            return control_refuse(request, 400, "the only parameter here is logsOffset, which is a number");
    return true;
}

static void get_status(struct request *request)
{
    struct template_request asked = {TEMPLATE_STATUS, .build = request->wildcard};
    struct template_answer result;
    struct api_answer answer;

    if (!control_identify(request) || !read_log_offset(request, &asked.log_offset) ||
        !ask(request, &asked, 0, &result, &answer))
        return;

    struct json_writer *writer = begin_object(request);
    json_put_string(writer, "templateID", result.name);
    json_put_string(writer, "buildID", result.build);
    json_put_string(writer, "status", name_of(build_status_names, (int)result.status));
    put_log(writer, &result);
    if (result.reason) {
        json_open_object(writer, "reason");
        json_put_string(writer, "message", result.reason);
        if (result.step)
            json_put_string(writer, "step", result.step);
        json_close_object(writer);
    }
    respond_with_object(request, 200, writer);
}

const struct route template_routes[] = {
    {"GET", "/templates/aliases/*", .serve = find_alias},
    {"DELETE", "/templates/*", .serve = remove_template},
    {"POST", "/v3/templates", .serve = register_build},
    {"GET", "/templates/*/files/*", .serve = find_upload},
    {"PUT", "/uploads/*", .serve = take_upload},
    {"POST", "/v2/templates/*/builds/*", .serve = start_build},
    {"GET", "/templates/*/builds/*/status", .serve = get_status},
    {0},
};
