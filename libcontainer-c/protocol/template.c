#include "libcontainer-c/protocol/template.h"

#include "base/digest.h"
#include "base/text.h"

#include <string.h>

const struct name step_names[] = {{"RUN", STEP_RUN},         {"COPY", STEP_COPY}, {"ENV", STEP_ENV},
                                  {"WORKDIR", STEP_WORKDIR}, {"USER", STEP_USER}, {0}};
const struct name build_status_names[] = {{"waiting", BUILD_WAITING},
                                          {"building", BUILD_BUILDING},
                                          {"ready", BUILD_READY},
                                          {"error", BUILD_ERROR},
                                          {0}};
static const struct name ask_names[] = {
    NAMED(TEMPLATE_FIND),        NAMED(TEMPLATE_REMOVE), NAMED(TEMPLATE_REMOVE_ONE), NAMED(TEMPLATE_REGISTER),
    NAMED(TEMPLATE_FIND_UPLOAD), NAMED(TEMPLATE_START),  NAMED(TEMPLATE_STATUS),     {0}};

#define STEP(key, member, schema) MEMBER(struct build_step, key, member, schema, OPTIONAL)
static const struct schema step_schema = {
    OBJECT_OF(struct build_step, STEP("kind", kind, ENUM_OF(step_names)), STEP("args", args, &schema_strings),
              STEP("filesHash", files_hash, &schema_string), STEP("force", force, &schema_bool)),
};

#define ASKED(key, member, schema) MEMBER(struct template_request, key, member, schema, OPTIONAL)
const struct schema template_request_schema = {
    OBJECT_OF(struct template_request, ASKED("ask", ask, ENUM_OF(ask_names)),
              ASKED("name", name, &schema_string), ASKED("build", build, &schema_string),
              ASKED("filesHash", files_hash, &schema_string), ASKED("tags", tags, &schema_strings),
              ASKED("cpus", cpus, &schema_u64), ASKED("memoryMiB", memory_mib, &schema_u64),
              ASKED("diskMiB", disk_mib, &schema_u64), ASKED("fromImage", recipe.from_image, &schema_string),
              ASKED("fromTemplate", recipe.from_template, &schema_string),
              ASKED("steps", recipe.steps, LIST_OF(&step_schema)), ASKED("force", recipe.force, &schema_bool),
              ASKED("logOffset", log_offset, &schema_u64), ASKED("expiry", expiry, &schema_u64)),
};

#define ENTRY(key, member, schema) MEMBER(struct build_entry, key, member, schema, REQUIRED)
const struct schema build_entry_schema = {
    OBJECT_OF(struct build_entry, ENTRY("timeMs", time_ms, &schema_u64),
              ENTRY("level", level, &schema_string), ENTRY("message", message, &schema_string)),
};

#define ANSWER(key, member, schema) MEMBER(struct template_answer, key, member, schema, OPTIONAL)
const struct schema template_answer_schema = {
    OBJECT_OF(struct template_answer, ANSWER("name", name, &schema_string),
              ANSWER("build", build, &schema_string), ANSWER("tags", tags, &schema_strings),
              ANSWER("status", status, ENUM_OF(build_status_names)), ANSWER("reason", reason, &schema_string),
              ANSWER("step", step, &schema_string), ANSWER("log", log, LIST_OF(&build_entry_schema)),
              ANSWER("present", present, &schema_bool), ANSWER("expiry", expiry, &schema_u64)),
};

const char *template_stored_name(struct arena *arena, const char *name)
{
    return text_ends_with(name, DEFAULT_TAG) ? arena_strndup(arena, name, strlen(name) - strlen(DEFAULT_TAG))
                                             : name;
}

void upload_subject(const char *files_hash, uint64_t expiry, char subject[SESSION_ID_LENGTH + 1])
{
    struct hasher hasher = hasher_begin();

    hasher_add_text(&hasher, files_hash);
    hasher_add(&hasher, &expiry, sizeof expiry);
    text_format(subject, SESSION_ID_LENGTH + 1, "^%s", hasher_end(&hasher).hex);
}
