#include "cmd/api/e2b/control_messages.h"

#include "base/clock.h"
#include "base/parts.h"
#include "base/text.h"

#include <sys/param.h>

/* The SDKs choose which calls and fields to use by this. */
#define ENVD_VERSION "0.6.4"

/* The end of a sandbox that has none: the last second of the year 9999. */
#define LATEST_DATE_MS UINT64_C(253402300799000)

static const struct field *find_field(const struct field *field, const char *key)
{
    while (field->key && !text_equal(field->key, key))
        field++;
    return field;
}

/* An unknown field is refused even if it is false or empty, since "allowSomething": false would be a limit
 * that its sender counts on. */
bool control_decode_strictly(const struct schema *schema, const struct json *value, void *out,
                             struct decoding *decoding)
{
    if (!json_expect(value, JSON_OBJECT, decoding->err))
        return false;
    JSON_FOR_EACH (member, value) {
        const struct field *field = find_field(schema->fields, member->key);

        if (member->type == JSON_NULL || field->schema ||
            (field->class == CLASS_PASS && json_is_empty(member)))
            continue;
        return json_fail(member, decoding->err, "runcage does not %s this field",
                         field->key ? "support" : "know");
    }
    return schema_decode_object(schema, value, out, decoding);
}

static bool decode_only_true(const struct schema *schema, const struct json *value, void *out,
                             struct decoding *decoding)
{
    (void)schema, (void)out;
    if (!json_expect(value, JSON_BOOL, decoding->err))
        return false;
    return value->truth ||
           json_fail(value, decoding->err, "runcage does not support false: %s",
                     text_equal(value->key, "secure") ? "a sandbox always needs its access token"
                                                      : "only pause can drop a sandbox's memory");
}

static const struct schema only_true = {.decode = decode_only_true};

/* clang-format off */
#define ONLY_TRUE(key) {key, &only_true, .class = CLASS_PASS}
/* clang-format on */
#define SECONDS MAYBE_BETWEEN(0, INT32_MAX)
#define MAYBE_FLAG POINTER_TO(&schema_bool)

#define NETWORK(key, member, schema) MEMBER(struct e2b_network, key, member, schema, OPTIONAL)
static const struct schema network_schema = {
    STRICT_OBJECT(struct e2b_network, NETWORK("allowOut", allow_out, &schema_strings),
                  NETWORK("denyOut", deny_out, &schema_strings),
                  NETWORK("allowPublicTraffic", allows_public_traffic, MAYBE_FLAG), ONLY_EMPTY("rules"),
                  ONLY_EMPTY("maskRequestHost"), ONLY_EMPTY("httpsPorts"), ONLY_EMPTY("egressProxy"),
                  ONLY_EMPTY("dnsServers")),
};

static const struct schema auto_resume_schema = {
    STRICT_OBJECT(struct auto_resume, MEMBER(struct auto_resume, "enabled", enabled, &schema_bool, REQUIRED)),
};

#define NEW(key, member, schema) MEMBER(struct new_sandbox, key, member, schema, OPTIONAL)
const struct schema new_sandbox_schema = {
    STRICT_OBJECT(
        struct new_sandbox, MEMBER(struct new_sandbox, "templateID", template, &schema_string, REQUIRED),
        NEW("timeout", timeout, SECONDS), NEW("metadata", metadata, &schema_pairs),
        NEW("envVars", env, &schema_pairs), NEW("allow_internet_access", allows_internet, MAYBE_FLAG),
        NEW("network", network, &network_schema), NEW("autoPause", auto_pause, &schema_bool),
        NEW("autoResume", auto_resume, &auto_resume_schema), ONLY_TRUE("secure"),
        ONLY_TRUE("autoPauseMemory"), NEVER_SUPPORTED("mcp"), ONLY_EMPTY("iam"), ONLY_EMPTY("volumeMounts")),
};

#define TIMEOUT(presence) MEMBER(struct sandbox_change, "timeout", timeout, SECONDS, presence)
const struct schema connect_schema = {
    STRICT_OBJECT(struct sandbox_change, TIMEOUT(OPTIONAL), ONLY_TRUE("memory"))};
const struct schema pause_schema = {STRICT_OBJECT(
    struct sandbox_change, MEMBER(struct sandbox_change, "memory", memory, MAYBE_FLAG, OPTIONAL))};
const struct schema timeout_schema = {STRICT_OBJECT(struct sandbox_change, TIMEOUT(REQUIRED))};
const struct schema resume_schema = {
    STRICT_OBJECT(struct sandbox_change, TIMEOUT(OPTIONAL), ONLY_TRUE("memory"),
                  MEMBER(struct sandbox_change, "autoPause", auto_pause, MAYBE_FLAG, OPTIONAL)),
};

/* What a Detail repeats of the create, and the sandbox's record has no member for. It is kept as
 * client_notes. */
static const struct schema notes_schema = {
    OBJECT_OF(struct new_sandbox, NEW("allowOut", network.allow_out, &schema_strings),
              NEW("denyOut", network.deny_out, &schema_strings),
              NEW("allowsInternet", allows_internet, MAYBE_FLAG)),
};

bool control_parse(struct arena *arena, struct bytes body, const struct schema *schema, void *out,
                   struct error *err)
{
    return schema_parse(arena, "request", body.length > 0 ? body : part_of_text("{}"), schema, out, err);
}

static bool is_false(const bool *flag)
{
    return flag && !*flag;
}

struct sandbox_request control_translate(struct arena *arena, const struct new_sandbox *body,
                                         int64_t default_timeout)
{
    const int64_t timeout = body->timeout.set ? body->timeout.value : default_timeout;
    const char *sudo = pairs_find(body->metadata, "io.runcage.sudo");
    struct sandbox_request asked = {
        .settings = {.template = body->template,
                     .metadata = body->metadata,
                     .timeout_ms =
                         (uint64_t)MAX(timeout * 1000, 1), /* To the warden, 0 would mean no timeout. */
                     .pauses_on_timeout = body->auto_pause,
                     .resumes_on_traffic = body->auto_resume.enabled,
                     .client_notes = schema_format(arena, &notes_schema, body).data},
        .no_sudo = sudo && !text_equal(sudo, "true"),
        .env = body->env,
        .private_ports = is_false(body->network.allows_public_traffic),
        .allow_out = body->network.allow_out,
        .deny_out = body->network.deny_out,
    };

    LIST_DETACH(arena, asked.deny_out);
    if (is_false(body->allows_internet))
        LIST_PUSH(arena, asked.deny_out, ALL_TRAFFIC);
    return asked;
}

void control_put_date(struct json_writer *writer, const char *key, uint64_t ms)
{
    const struct timespec time = {(time_t)(ms / 1000), (long)(ms % 1000) * 1000000};

    json_put_string(writer, key, clock_timestamp_at(time).text);
}

void control_put_sandbox(struct json_writer *writer, const struct session_record *record, const char *domain,
                         const struct api_answer *tokens)
{
    json_put_string(writer, "sandboxID", record->id);
    json_put_string(writer, "templateID", record->settings.template);
    json_put_string(writer, "clientID", "runcage");
    json_put_string(writer, "envdVersion", ENVD_VERSION);
    json_put_string(writer, "domain", domain);
    if (!tokens)
        return;
    json_put_string(writer, "envdAccessToken", tokens->access_token.text);
    json_put_string(writer, "trafficAccessToken", tokens->traffic_token.text);
}

struct bytes control_format_sandbox(struct arena *arena, const struct session_record *record,
                                    const char *domain, const struct api_answer *tokens)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    control_put_sandbox(writer, record, domain, tokens);
    json_close_object(writer);
    return json_end(writer);
}

static void put_network(struct json_writer *writer, const struct session_settings *settings)
{
    OWNED_ARENA arena = {0};
    struct new_sandbox notes;

    if (!settings->client_notes || !schema_parse(&arena, "notes", part_of_text(settings->client_notes),
                                                 &notes_schema, &notes, &(struct error){0}))
        return;
    if (notes.allows_internet)
        json_put_bool(writer, "allowInternetAccess", *notes.allows_internet);
    json_open_object(writer, "network");
    json_put_strings(writer, "allowOut", notes.network.allow_out);
    json_put_strings(writer, "denyOut", notes.network.deny_out);
    json_put_bool(writer, "allowPublicTraffic", settings->public_ports.count > 0);
    json_close_object(writer);
}

void control_put_detail(struct json_writer *writer, const struct session_record *record, const char *domain,
                        const struct api_answer *tokens)
{
    json_open_object(writer, NULL);
    control_put_sandbox(writer, record, domain, tokens);
    control_put_date(writer, "startedAt", record->started_ms);
    control_put_date(writer, "endAt", record->end_ms ? record->end_ms : LATEST_DATE_MS);
    json_put_u64(writer, "cpuCount", (record->millicpus + 999) / 1000);
    json_put_u64(writer, "memoryMB", record->memory_bytes >> 20);
    json_put_u64(writer, "diskSizeMB", record->disk_bytes >> 20);
    json_put_string(writer, "state", record->paused ? "paused" : "running");
    schema_encode(&schema_pairs, &record->settings.metadata, "metadata", writer);
    put_network(writer, &record->settings);
    json_open_object(writer, "lifecycle");
    json_put_string(writer, "onTimeout", record->settings.pauses_on_timeout ? "pause" : "kill");
    json_put_bool(writer, "autoResume", record->settings.resumes_on_traffic);
    json_close_object(writer);
    json_close_object(writer);
}

void control_put_metric(struct json_writer *writer, const struct metrics_sample *sample)
{
    char percent[16];

    text_format(percent, sizeof percent, "%u.%u", sample->cpu_permille / 10, sample->cpu_permille % 10);
    json_open_object(writer, NULL);
    control_put_date(writer, "timestamp", sample->time_ms);
    json_put_u64(writer, "timestampUnix", sample->time_ms / 1000);
    json_put_u64(writer, "cpuCount", sample->cpus);
    json_put_number(writer, "cpuUsedPct", percent);
    json_put_u64(writer, "memUsed", sample->memory_used);
    json_put_u64(writer, "memTotal", sample->memory_total);
    json_put_u64(writer, "memCache", sample->memory_cache);
    json_put_u64(writer, "diskUsed", sample->disk_used);
    json_put_u64(writer, "diskTotal", sample->disk_total);
    json_close_object(writer);
}
