/* The members of each kind of record, and the schemas by which a provenance and an outcome are saved in the
 * state store. */
#include "libcontainer-c/audit/records.h"

#include "base/digest.h"
#include "base/text.h"
#include "base/version.h"
#include "libcontainer-c/audit/chain.h"

#include <string.h>
#include <sys/random.h>
#include <sys/utsname.h>

static const struct schema hashed_schema = {
    OBJECT_OF(struct hashed_file, MEMBER(struct hashed_file, "path", path, &schema_string, REQUIRED),
              MEMBER(struct hashed_file, "bytes", bytes, &schema_u64, REQUIRED),
              MEMBER(struct hashed_file, "sha256", sha256, &schema_string, REQUIRED)),
};

static const struct schema skipped_schema = {
    OBJECT_OF(struct skipped_file, MEMBER(struct skipped_file, "path", path, &schema_string, REQUIRED),
              MEMBER(struct skipped_file, "reason", reason, &schema_string, REQUIRED)),
};

static const struct schema loss_schema = {
    OBJECT_OF(struct loss, MEMBER(struct loss, "subject", subject, &schema_string, REQUIRED),
              MEMBER(struct loss, "reason", reason, &schema_string, REQUIRED),
              MEMBER(struct loss, "key", key, &schema_string, OPTIONAL)),
};

const struct schema losses_schema = {CODEC(list, loss_list), .item = &loss_schema};

static const struct schema input_schema = {
    OBJECT_OF(struct hashed_input, MEMBER(struct hashed_input, "bytes", bytes, &schema_u64, REQUIRED),
              MEMBER(struct hashed_input, "sha256", sha256, &schema_string, REQUIRED)),
};

static const struct schema changes_schema = {
    OBJECT_OF(struct applied_changes, MEMBER(struct applied_changes, "count", count, &schema_u64, REQUIRED),
              MEMBER(struct applied_changes, "sha256", sha256, &schema_string, REQUIRED)),
};

#define SUM(key, member) MEMBER(struct work_totals, key, member, &schema_u64, REQUIRED)
static const struct schema work_schema = {
    OBJECT_OF(struct work_totals, SUM("commands", commands), SUM("filesIn", in.files),
              SUM("bytesIn", in.bytes), SUM("filesOut", out.files), SUM("bytesOut", out.bytes)),
};
#undef SUM

static const struct name verdict_names[] = {{"allowed", NETWORK_ALLOWED}, {"denied", NETWORK_DENIED}, {0}};

#define SAVED(key, member, schema, presence) MEMBER(struct network_entry, key, member, schema, presence)
static const struct schema destination_schema = {
    OBJECT_OF(struct network_entry, SAVED("host", host, &schema_string, REQUIRED),
              SAVED("port", port, &schema_u32, REQUIRED),
              SAVED("verdict", verdict, ENUM_OF(verdict_names), REQUIRED),
              SAVED("reason", reason, &schema_string, OPTIONAL), SAVED("key", key, &schema_string, OPTIONAL),
              SAVED("count", count, &schema_u64, REQUIRED),
              SAVED("bytesSent", bytes_sent, &schema_u64, REQUIRED),
              SAVED("bytesReceived", bytes_received, &schema_u64, REQUIRED)),
};
#undef SAVED

const struct schema network_schema = {CODEC(list, network_list), .item = &destination_schema};

static const struct schema pod_schema = {
    OBJECT_OF(struct pod, MEMBER(struct pod, "namespace", namespace, &schema_string, OPTIONAL),
              MEMBER(struct pod, "name", name, &schema_string, OPTIONAL),
              MEMBER(struct pod, "uid", uid, &schema_string, OPTIONAL)),
};

const struct name ending_names[] = {
    {"exited", ENDING_EXITED},       {"signaled", ENDING_SIGNALED}, {"killed", ENDING_KILLED},
    {"wall-time", ENDING_WALL_TIME}, {"cpu-time", ENDING_CPU_TIME}, {"memory", ENDING_MEMORY},
    {"output", ENDING_OUTPUT},       {"scratch", ENDING_SCRATCH},   {"timeout", ENDING_TIMEOUT},
    {"failed", ENDING_FAILED},       {"lost", ENDING_LOST},         {0},
};

#define SAVED(key, member, schema, presence) MEMBER(struct audit_settings, key, member, schema, presence)
static const struct schema settings_schema = {
    OBJECT_OF(struct audit_settings, SAVED("path", path, &schema_string, REQUIRED),
              SAVED("head", head, &schema_string, OPTIONAL), SAVED("sync", sync, &schema_bool, OPTIONAL),
              SAVED("journal", journal, &schema_bool, OPTIONAL),
              SAVED("maxBytes", max_bytes, &schema_u64, REQUIRED),
              SAVED("keepFiles", keep_files, &schema_maybe_natural, OPTIONAL),
              SAVED("keepMs", keep_ms, &schema_maybe_natural, OPTIONAL)),
};
#undef SAVED

#define SAVED(key, member, schema, presence) MEMBER(struct provenance, key, member, schema, presence)
const struct schema provenance_schema = {
    OBJECT_OF(struct provenance, SAVED("log", log, &settings_schema, REQUIRED),
              SAVED("execution", execution, &schema_string, REQUIRED),
              SAVED("container", container, &schema_string, REQUIRED),
              SAVED("profile", profile, &schema_string, REQUIRED),
              SAVED("policySha256", policy_sha256, &schema_string, REQUIRED),
              SAVED("enforced", enforced, &schema_bool, REQUIRED),
              SAVED("backend", backend, ENUM_OF(backend_names), REQUIRED),
              SAVED("runcageVersion", runcage_version, &schema_string, REQUIRED),
              SAVED("kernelVersion", kernel_version, &schema_string, REQUIRED),
              SAVED("principal", principal, &schema_string, OPTIONAL),
              SAVED("principalVerified", principal_verified, &schema_bool, OPTIONAL),
              SAVED("lasting", lasting, &schema_bool, OPTIONAL),
              SAVED("image", image, &schema_string, OPTIONAL), SAVED("pod", pod, &pod_schema, OPTIONAL),
              SAVED("imageDigest", image_digest, &schema_string, OPTIONAL),
              SAVED("backendVersion", backend_version, &schema_string, OPTIONAL),
              SAVED("rootfs", rootfs, &schema_string, REQUIRED),
              SAVED("program", program, &schema_string, REQUIRED),
              SAVED("argsSha256", args_sha256, &schema_string, REQUIRED),
              SAVED("codeSha256", code_sha256, &schema_string, OPTIONAL),
              SAVED("inputs", inputs, LIST_OF(&hashed_schema), OPTIONAL),
              SAVED("secrets", secrets, &schema_strings, OPTIONAL),
              SAVED("decisions", decisions, &decisions_schema, OPTIONAL)),
};
#undef SAVED

#define SAVED(key, member, schema, presence) MEMBER(struct outcome, key, member, schema, presence)
const struct schema outcome_schema = {
    OBJECT_OF(struct outcome, SAVED("ending", ending, ENUM_OF(ending_names), REQUIRED),
              SAVED("reason", reason, &schema_string, REQUIRED), SAVED("key", key, &schema_string, OPTIONAL),
              SAVED("exitCode", exit_code, &schema_maybe, OPTIONAL),
              SAVED("capsHit", caps_hit, &schema_strings, OPTIONAL),
              SAVED("enforcement", enforcement, &schema_pairs, OPTIONAL),
              SAVED("wallMs", wall_ms, &schema_maybe, OPTIONAL),
              SAVED("cpuMs", cpu_ms, &schema_maybe, OPTIONAL),
              SAVED("peakMemoryBytes", peak_memory_bytes, &schema_maybe, OPTIONAL),
              SAVED("outputBytes", output_bytes, &schema_maybe, OPTIONAL),
              SAVED("stdin", input, POINTER_TO(&input_schema), OPTIONAL),
              SAVED("work", work, POINTER_TO(&work_schema), OPTIONAL),
              SAVED("changes", changes, POINTER_TO(&changes_schema), OPTIONAL),
              SAVED("network", network, &network_schema, OPTIONAL),
              SAVED("artifacts", artifacts, LIST_OF(&hashed_schema), OPTIONAL),
              SAVED("artifactsSkipped", artifacts_skipped, LIST_OF(&skipped_schema), OPTIONAL),
              SAVED("incomplete", losses, &losses_schema, OPTIONAL),
              SAVED("teardown", teardown, &schema_string, REQUIRED)),
};
#undef SAVED

const char *loss_describe(struct arena *arena, const struct loss *loss)
{
    return arena_format(arena, "%s: %s%s", loss->subject, loss->reason,
                        loss->key ? arena_format(arena, " (%s)", loss->key) : "");
}

int outcome_status(const struct outcome *outcome)
{
    return outcome->exit_code.value == 0 && outcome->losses.count > 0 ? 1 : (int)outcome->exit_code.value;
}

static const char *bounded(struct arena *arena, const char *text)
{
    return text ? arena_format(arena, "%.512s", text) : NULL;
}

void provenance_name_command(struct arena *arena, string_list args, struct provenance *provenance)
{
    struct hasher rest = hasher_begin();

    for (size_t i = 1; i < args.count; i++)
        hasher_add_text(&rest, args.items[i]);
    provenance->args_sha256 = arena_strdup(arena, hasher_end(&rest).hex);

    /* Users often put a whole command line where the program belongs. Only its first word is logged, because
     * the rest may hold a secret. */
    provenance->program =
        bounded(arena, arena_strndup(arena, args.items[0], strcspn(args.items[0], " \t\n=")));
}

bool provenance_begin(struct arena *arena, const struct config *config, struct provenance *provenance,
                      struct error *err)
{
    const struct pod pod = config_pod(config);
    unsigned char random[32];
    struct utsname host;

    if (getrandom(random, sizeof random, 0) != (ssize_t)sizeof random || uname(&host) < 0)
        return fail_errno(err, "make an execution ID");
    provenance->execution = arena_strndup(arena, digest_of(random, sizeof random).hex, EXECUTION_ID_DIGITS);
    provenance->runcage_version = RUNCAGE_VERSION;
    provenance->kernel_version = arena_strdup(arena, host.release);
    provenance->principal = bounded(arena, config_principal(config));
    provenance->image = bounded(arena, config_image(config));
    if (pod.name)
        provenance->pod =
            (struct pod){bounded(arena, pod.namespace), bounded(arena, pod.name), bounded(arena, pod.uid)};
    provenance_name_command(arena, config->process->args, provenance);
    return true;
}

struct entry {
    const char *event;
    const struct provenance *provenance;
    const struct provenance *container; /* for the start of an exec */
    const struct refusal *refusal;
    const struct outcome *outcome;
    const struct resources *resources;
    const struct network_entry *destination;
    const struct transfer *transfer;
    const struct applied_changes *changes;
    const char *directory; /* of `changes` */
    const char *left;
    const loss_list *losses;
    bool with_decisions;
};

static void put_versions(const struct provenance *from, struct json_writer *writer)
{
    json_open_object(writer, "versions");
    json_put_string(writer, "runcage", from->runcage_version);
    json_put_string(writer, "backend", from->backend_version ? from->backend_version : from->runcage_version);
    json_put_string(writer, "kernel", from->kernel_version);
    json_close_object(writer);
}

static void put_command(const struct provenance *from, struct json_writer *writer)
{
    json_put_string(writer, "program", from->program);
    json_put_string(writer, "argsSha256", from->args_sha256);
    json_put_string(writer, "codeSha256", from->code_sha256);
}

static void put_provenance(const struct provenance *from, struct json_writer *writer)
{
    json_put_string(writer, "profile", from->profile);
    json_put_string(writer, "policySha256", from->policy_sha256);
    json_put_bool(writer, "enforced", from->enforced);
    json_put_string(writer, "backend", name_of(backend_names, (int)from->backend));
    put_versions(from, writer);
    json_put_string(writer, "principal", from->principal);
    if (from->principal_verified)
        json_put_bool(writer, "principalVerified", true);
    json_open_object(writer, "image");
    json_put_string(writer, "name", from->image);
    if (from->image_digest)
        json_put_string(writer, "digest", from->image_digest);
    json_put_string(writer, "rootfs", from->rootfs);
    json_close_object(writer);
    put_command(from, writer);
}

static void put_maybe(struct json_writer *writer, const char *key, struct maybe number)
{
    if (number.set)
        json_put_i64(writer, key, number.value);
    else
        json_put_string(writer, key, NULL);
}

static void put_outcome(const struct outcome *outcome, struct json_writer *writer)
{
    json_put_string(writer, "ending", name_of(ending_names, (int)outcome->ending));
    json_put_string(writer, "reason", outcome->reason);
    json_put_string(writer, "key", outcome->key);
    put_maybe(writer, "exitCode", outcome->exit_code);
    json_put_strings(writer, "capsHit", outcome->caps_hit);
    json_open_object(writer, "usage");
    put_maybe(writer, "wallMs", outcome->wall_ms);
    put_maybe(writer, "cpuMs", outcome->cpu_ms);
    put_maybe(writer, "peakMemoryBytes", outcome->peak_memory_bytes);
    put_maybe(writer, "outputBytes", outcome->output_bytes);
    json_close_object(writer);
    if (outcome->input)
        schema_encode(&input_schema, outcome->input, "stdin", writer);
    else
        json_put_string(writer, "stdin", NULL);
    schema_encode(&losses_schema, &outcome->losses, "incomplete", writer);
}

static void put_rest_of_receipt(const struct provenance *provenance, const struct outcome *outcome,
                                struct json_writer *writer)
{
    schema_encode(&schema_pairs, &outcome->enforcement, "enforcement", writer);
    schema_encode(LIST_OF(&hashed_schema), &provenance->inputs, "inputs", writer);
    json_put_strings(writer, "secrets", provenance->secrets);
    schema_encode(&network_schema, &outcome->network, "network", writer);
    schema_encode(LIST_OF(&hashed_schema), &outcome->artifacts, "artifacts", writer);
    schema_encode(LIST_OF(&skipped_schema), &outcome->artifacts_skipped, "artifactsSkipped", writer);
    if (outcome->work)
        schema_encode(&work_schema, outcome->work, "work", writer);
    if (outcome->changes)
        schema_encode(&changes_schema, outcome->changes, "changes", writer);
    json_put_string(writer, "teardown", outcome->teardown);
}

static void put_decision(const struct network_entry *destination, struct json_writer *writer)
{
    json_put_string(writer, "host", destination->host);
    json_put_u64(writer, "port", destination->port);
    json_put_string(writer, "verdict", name_of(verdict_names, (int)destination->verdict));
    json_put_string(writer, "reason", destination->reason);
    json_put_string(writer, "key", destination->key);
    json_put_u64(writer, "count", destination->count);
}

static void put_heading(const struct entry *entry, struct json_writer *writer)
{
    json_put_string(writer, "event", entry->event);
    json_put_string(writer, "execution", entry->provenance->execution);
    json_put_string(writer, "container", entry->provenance->container);
    if (entry->provenance->exec)
        json_put_string(writer, "exec", entry->provenance->exec);
}

static void put_entry(const void *subject, struct json_writer *writer)
{
    const struct entry *entry = subject;
    const struct provenance *provenance = entry->provenance;

    put_heading(entry, writer);
    if (provenance->pod.name)
        schema_encode(&pod_schema, &provenance->pod, "pod", writer);
    if (entry->destination)
        put_decision(entry->destination, writer);
    else if (entry->left)
        json_put_string(writer, "teardown", entry->left);
    else if (entry->losses)
        schema_encode(&losses_schema, entry->losses, "incomplete", writer);
    else if (entry->resources)
        schema_encode(&resources_schema, entry->resources, "resources", writer);
    else
        put_provenance(provenance, writer);
    if (entry->refusal) {
        json_put_string(writer, "reason", entry->refusal->reason);
        json_put_string(writer, "key", entry->refusal->key);
        if (entry->refusal->of_update)
            json_put_string(writer, "of", "update");
    }
    if (entry->outcome)
        put_outcome(entry->outcome, writer);
    if (entry->with_decisions)
        schema_encode(&decisions_schema, &provenance->decisions, "decisions", writer);
    if (entry->outcome)
        put_rest_of_receipt(provenance, entry->outcome, writer);
}

static bool has_decision(decision_list decisions, const struct decision *wanted)
{
    FOR_EACH (decision, decisions)
        if (text_equal(decision->subject, wanted->subject) && text_equal(decision->action, wanted->action) &&
            text_equal(decision->key, wanted->key) &&
            (decision->detail == wanted->detail || text_equal(decision->detail, wanted->detail)))
            return true;
    return false;
}

/* An engine resends the container's variables and capabilities with every health check. The container's
 * receipt already has the decisions about those, so only new decisions are written. "set" decisions are
 * skipped too, because they fill in the same defaults for every exec. */
static void put_exec(const struct entry *entry, struct json_writer *writer)
{
    const struct provenance *exec = entry->provenance;
    OWNED_ARENA arena = {0};
    decision_list new_decisions = {0};

    if (!text_equal(exec->runcage_version, entry->container->runcage_version))
        put_versions(exec, writer);
    if (exec->api_key)
        json_put_string(writer, "apiKey", exec->api_key);
    put_command(exec, writer);
    FOR_EACH (decision, exec->decisions)
        if (!text_equal(decision->action, "set") && !has_decision(entry->container->decisions, decision))
            LIST_PUSH(&arena, new_decisions, *decision);
    if (new_decisions.count > 0)
        schema_encode(&decisions_schema, &new_decisions, "decisions", writer);
}

#define FIGURE(key, member) MEMBER(struct outcome, key, member, &schema_maybe, OPTIONAL)
static const struct schema known_usage_schema = {
    OBJECT_OF(struct outcome, FIGURE("wallMs", wall_ms), FIGURE("cpuMs", cpu_ms),
              FIGURE("peakMemoryBytes", peak_memory_bytes), FIGURE("outputBytes", output_bytes)),
};
#undef FIGURE

/* Writes the same members as put_outcome, without those that are null or empty, to keep frequent execs from
 * filling the log. */
static void put_exec_end(const struct outcome *outcome, struct json_writer *writer)
{
    json_put_string(writer, "ending", name_of(ending_names, (int)outcome->ending));
    json_put_string(writer, "reason", outcome->reason);
    if (outcome->key)
        json_put_string(writer, "key", outcome->key);
    put_maybe(writer, "exitCode", outcome->exit_code);
    if (outcome->caps_hit.count > 0)
        json_put_strings(writer, "capsHit", outcome->caps_hit);
    schema_encode(&known_usage_schema, outcome, "usage", writer);
    if (outcome->input && outcome->input->bytes > 0)
        schema_encode(&input_schema, outcome->input, "stdin", writer);
    if (outcome->losses.count > 0)
        schema_encode(&losses_schema, &outcome->losses, "incomplete", writer);
}

static void put_exec_entry(const void *subject, struct json_writer *writer)
{
    const struct entry *entry = subject;

    put_heading(entry, writer);
    if (entry->outcome)
        put_exec_end(entry->outcome, writer);
    else
        put_exec(entry, writer);
}

static void put_transfer(const struct entry *entry, struct json_writer *writer)
{
    put_heading(entry, writer);
    json_put_string(writer, "transfer", entry->transfer->id);
    json_put_string(writer, "direction", entry->transfer->direction == TRANSFER_IN ? "in" : "out");
}

static void put_file(const void *subject, struct json_writer *writer)
{
    const struct entry *entry = subject;
    OWNED_ARENA arena = {0};

    put_transfer(entry, writer);
    if (entry->provenance->api_key)
        json_put_string(writer, "apiKey", entry->provenance->api_key);
    json_put_string(writer, "path", bounded(&arena, entry->transfer->path));
}

static void put_file_end(const void *subject, struct json_writer *writer)
{
    const struct entry *entry = subject;
    const struct transfer *transfer = entry->transfer;

    put_transfer(entry, writer);
    json_put_string(writer, "result",
                    !transfer->sha256    ? "lost"
                    : transfer->complete ? "complete"
                                         : "failed");
    if (!transfer->sha256)
        return;
    json_put_u64(writer, "bytes", transfer->bytes);
    json_put_string(writer, "sha256", transfer->sha256);
}

static void put_apply(const void *subject, struct json_writer *writer)
{
    const struct entry *entry = subject;

    put_heading(entry, writer);
    json_put_string(writer, "workspace", entry->directory);
    schema_encode(&changes_schema, entry->changes, "changes", writer);
}

static bool append(const struct entry *entry, enum record_version version, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct bytes line;

    return chain_append(&arena, &entry->provenance->log, version,
                        version == EXEC_RECORD_VERSION ? put_exec_entry : put_entry, entry, &line, err);
}

#define ENTRY(name, ...) (&(struct entry){.event = (name), .provenance = provenance, __VA_ARGS__})
#define APPEND(name, ...) append(ENTRY(name, __VA_ARGS__), RECORD_VERSION, err)

bool audit_refused(const struct provenance *provenance, const struct refusal *refusal, struct error *err)
{
    return APPEND("refused", .refusal = refusal);
}

bool audit_start(const struct provenance *provenance, struct error *err)
{
    return APPEND("start", .with_decisions = false);
}

bool audit_end(struct arena *arena, const struct provenance *provenance, const struct outcome *outcome,
               struct bytes *receipt, struct error *err)
{
    return chain_append(arena, &provenance->log, RECORD_VERSION, put_entry,
                        ENTRY("end", .outcome = outcome, .with_decisions = true), receipt, err);
}

bool audit_exec(const struct provenance *provenance, const struct provenance *container, struct error *err)
{
    return append(ENTRY("exec", .container = container), EXEC_RECORD_VERSION, err);
}

bool audit_exec_end(const struct provenance *provenance, const struct outcome *outcome, struct error *err)
{
    return append(ENTRY("exec-end", .outcome = outcome), EXEC_RECORD_VERSION, err);
}

static void put_cell(const void *subject, struct json_writer *writer)
{
    const struct entry *entry = subject;

    put_heading(entry, writer);
    if (entry->provenance->api_key)
        json_put_string(writer, "apiKey", entry->provenance->api_key);
    json_put_string(writer, "codeSha256", entry->provenance->code_sha256);
}

bool audit_cell_start(const struct provenance *provenance, struct error *err)
{
    OWNED_ARENA arena = {0};

    return chain_append(&arena, &provenance->log, RECORD_VERSION, put_cell, ENTRY("cell"), &(struct bytes){0},
                        err);
}

bool audit_file(const struct provenance *provenance, const struct transfer *transfer, struct error *err)
{
    OWNED_ARENA arena = {0};

    return chain_append(&arena, &provenance->log, RECORD_VERSION, put_file,
                        ENTRY("file", .transfer = transfer), &(struct bytes){0}, err);
}

bool audit_file_end(const struct provenance *provenance, const struct transfer *transfer, struct error *err)
{
    OWNED_ARENA arena = {0};

    return chain_append(&arena, &provenance->log, RECORD_VERSION, put_file_end,
                        ENTRY("file-end", .transfer = transfer), &(struct bytes){0}, err);
}

bool audit_apply(const struct provenance *provenance, const char *directory,
                 const struct applied_changes *changes, struct error *err)
{
    OWNED_ARENA arena = {0};

    return chain_append(&arena, &provenance->log, RECORD_VERSION, put_apply,
                        ENTRY("apply", .directory = directory, .changes = changes), &(struct bytes){0}, err);
}

bool audit_update(const struct provenance *provenance, const struct resources *resources, struct error *err)
{
    return APPEND("update", .resources = resources, .with_decisions = true);
}

bool audit_network(const struct provenance *provenance, const struct network_entry *destination,
                   struct error *err)
{
    return APPEND("network", .destination = destination);
}

bool audit_incomplete(const struct provenance *provenance, loss_list losses, struct error *err)
{
    return APPEND("incomplete", .losses = &losses);
}

bool audit_teardown(const struct provenance *provenance, const char *left, struct error *err)
{
    return APPEND("teardown", .left = left);
}
