#include "cmd/api/e2b/process_messages.h"

#include "base/text.h"

#include <signal.h>
#include <string.h>

static bool check_selector(void *out, const struct json *value, struct decoding *decoding)
{
    const struct process_selector *selector = out;

    return (selector->pid == 0) != text_is_empty(selector->tag) ||
           json_fail(value, decoding->err, "expected either \"pid\" or \"tag\"");
}

static const struct schema selector_schema = {
    RPC_MESSAGE(struct process_selector, MEMBER(struct process_selector, "pid", pid, &rpc_u32, OPTIONAL),
                MEMBER(struct process_selector, "tag", tag, &schema_string, OPTIONAL)),
    .finish = check_selector,
};

static bool check_size(void *out, const struct json *value, struct decoding *decoding)
{
    const struct terminal_size *size = out;

    return (size->columns <= UINT16_MAX && size->rows <= UINT16_MAX) ||
           json_fail(value, decoding->err, "a terminal has at most %d rows and columns", UINT16_MAX);
}

static const struct schema size_schema = {
    RPC_MESSAGE(struct terminal_size, MEMBER(struct terminal_size, "cols", columns, &rpc_u32, OPTIONAL),
                MEMBER(struct terminal_size, "rows", rows, &rpc_u32, OPTIONAL)),
    .finish = check_size,
};

/* A row for a field that is decoded into the message's own place, and not into a member of it. */
/* clang-format off */
#define WHOLE(key, schema) {key, schema, 0, CLASS_PASS, OPTIONAL}
/* clang-format on */

static const struct schema terminal_schema = {RPC_MESSAGE(struct terminal_size, WHOLE("size", &size_schema))};

static bool decode_variables(const struct schema *schema, const struct json *value, void *out,
                             struct decoding *decoding)
{
    string_list *env = out;

    (void)schema;
    if (!json_expect(value, JSON_OBJECT, decoding->err))
        return false;
    JSON_FOR_EACH (member, value) {
        if (!json_expect(member, JSON_STRING, decoding->err))
            return false;
        if (text_is_empty(member->key) || strchr(member->key, '='))
            return json_fail(member, decoding->err, "a variable's name may neither be empty nor hold \"=\"");
        LIST_PUSH(decoding->arena, *env, arena_format(decoding->arena, "%s=%s", member->key, member->text));
    }
    return true;
}

const struct schema variables_schema = {.decode = decode_variables, .size = sizeof(string_list)};

#define CONFIG(key, member, schema, presence) MEMBER(struct process_config, key, member, schema, presence)
static const struct schema config_schema = {
    RPC_MESSAGE(struct process_config, CONFIG("cmd", program, &schema_string, REQUIRED),
                CONFIG("args", args, &schema_strings, OPTIONAL),
                CONFIG("envs", env, &variables_schema, OPTIONAL),
                CONFIG("cwd", cwd, &schema_string, OPTIONAL)),
};

#define START(key, member, schema, presence) MEMBER(struct start_message, key, member, schema, presence)
const struct schema start_schema = {
    RPC_MESSAGE(struct start_message, START("process", process, &config_schema, REQUIRED),
                START("pty", terminal, POINTER_TO(&terminal_schema), OPTIONAL),
                START("tag", tag, &schema_string, OPTIONAL),
                START("stdin", has_stdin, POINTER_TO(&schema_bool), OPTIONAL)),
};

static size_t count_given(const struct json *object)
{
    size_t count = 0;

    JSON_FOR_EACH (member, object)
        count += member->type != JSON_NULL;
    return count;
}

/* For a message that is one of Protobuf's `oneof`. */
static bool check_has_one_field(void *out, const struct json *value, struct decoding *decoding)
{
    (void)out;
    return count_given(value) == 1 || json_fail(value, decoding->err, "expected exactly one field");
}

/* A process has either a standard input or a terminal, so both names lead to the one that it has. */
static const struct schema input_schema = {
    RPC_MESSAGE(struct bytes, WHOLE("stdin", &rpc_bytes), WHOLE("pty", &rpc_bytes)),
    .finish = check_has_one_field,
};

static const struct name signal_names[] = {{"SIGNAL_SIGTERM", SIGTERM}, {"SIGNAL_SIGKILL", SIGKILL}, {0}};

#define PART(key, member, schema) MEMBER(struct process_message, key, member, schema, REQUIRED)
#define SELECTOR PART("process", process, &selector_schema)
#define INPUT PART("input", input, &input_schema)

const struct schema select_schema = {RPC_MESSAGE(struct process_message, SELECTOR)};
const struct schema send_input_schema = {RPC_MESSAGE(struct process_message, SELECTOR, INPUT)};
const struct schema send_signal_schema = {
    RPC_MESSAGE(struct process_message, SELECTOR, PART("signal", signal, RPC_ENUM(signal_names)))};
const struct schema update_schema = {
    RPC_MESSAGE(struct process_message, SELECTOR, PART("pty", terminal, &terminal_schema))};

static const struct schema data_schema = {RPC_MESSAGE(struct process_message, INPUT)};

const struct schema stream_input_schema = {
    RPC_MESSAGE(struct input_message,
                MEMBER(struct input_message, "start", start, POINTER_TO(&select_schema), OPTIONAL),
                MEMBER(struct input_message, "data", data, POINTER_TO(&data_schema), OPTIONAL),
                WHOLE("keepalive", &rpc_empty)),
    .finish = check_has_one_field,
};
