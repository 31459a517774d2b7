#include "libcontainer-c/protocol/session_record.h"

#include <string.h>

#define SETTING(key, member, schema) MEMBER(struct session_settings, key, member, schema, OPTIONAL)
const struct schema session_settings_schema = {
    OBJECT_OF(struct session_settings, SETTING("name", name, &schema_string),
              SETTING("tenant", tenant, &schema_string), SETTING("template", template, &schema_string),
              SETTING("metadata", metadata, &schema_pairs), SETTING("timeoutMs", timeout_ms, &schema_u64),
              SETTING("pausesOnTimeout", pauses_on_timeout, &schema_bool),
              SETTING("resumesOnTraffic", resumes_on_traffic, &schema_bool),
              SETTING("publicPorts", public_ports, &schema_strings),
              SETTING("fingerprint", fingerprint, &schema_string),
              SETTING("clientNotes", client_notes, &schema_string)),
};

static const struct schema forward_schema = {
    OBJECT_OF(struct port_forward, MEMBER(struct port_forward, "hostPort", host_port, &schema_u32, REQUIRED),
              MEMBER(struct port_forward, "port", port, &schema_u32, REQUIRED)),
};

#define RECORD(key, member, schema, presence) MEMBER(struct session_record, key, member, schema, presence)
const struct schema session_record_schema = {
    OBJECT_OF(
        struct session_record, RECORD("version", version, &schema_u32, REQUIRED),
        RECORD("id", id, &schema_string, REQUIRED), RECORD("execution", execution, &schema_string, REQUIRED),
        RECORD("profile", profile, &schema_string, REQUIRED),
        RECORD("backend", backend, &schema_string, REQUIRED),
        RECORD("settings", settings, &session_settings_schema, ALWAYS_WRITTEN),
        RECORD("image", image, &schema_string, OPTIONAL), RECORD("user", user, &schema_string, OPTIONAL),
        RECORD("workdir", workdir, &schema_string, OPTIONAL),
        RECORD("paused", paused, &schema_bool, ALWAYS_WRITTEN),
        RECORD("startedMs", started_ms, &schema_u64, REQUIRED),
        RECORD("endMs", end_ms, &schema_u64, OPTIONAL), RECORD("millicpus", millicpus, &schema_u64, OPTIONAL),
        RECORD("memoryBytes", memory_bytes, &schema_u64, OPTIONAL),
        RECORD("diskBytes", disk_bytes, &schema_u64, OPTIONAL),
        RECORD("forwards", forwards, LIST_OF(&forward_schema), OPTIONAL)),
};

const struct schema session_record_list_schema = {CODEC(list, session_record_list),
                                                  .item = &session_record_schema};

int session_record_compare(const void *left, const void *right)
{
    const struct session_record *a = left;
    const struct session_record *b = right;

    return a->started_ms == b->started_ms ? strcmp(a->id, b->id) : a->started_ms < b->started_ms ? 1 : -1;
}
