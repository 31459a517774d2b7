#include "cmd/api/mcp/run_code.h"

#include "base/fd.h"
#include "base/parts.h"
#include "base/path.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "cmd/api/mcp/arguments.h"
#include "cmd/api/mcp/description.h"
#include "cmd/api/task_json.h"

/* Python is unbuffered, or what it had printed would be lost when a limit ends it. */
static const struct language {
    const char *name, *program, *option, *file;
} languages[] = {
    {"python", "python3", "-u", "main.py"},
    {"node", "node", NULL, "main.js"},
    {"sh", "sh", NULL, "main.sh"},
};

/* clang-format off */
static const char other_arguments[] = JSON_TEXT({
    "code": {"type": "string", "description": "The whole program. Print what you want to see."},
    "fetch": {"type": "string", "description": "In place of a program: a runcage:// URI from an earlier result, to wait for a call that still runs or to read a long text."},
    "offset": {"type": "integer", "minimum": 0, "description": "With fetch: the byte of the text to start at."},
    "stdin": {"type": "string", "description": "The program's standard input."},
    "files": {
        "type": "object",
        "description": "Files to put, read-only, in /input: from a relative name to its content, as text or as base64.",
        "additionalProperties": {
            "type": "object",
            "properties": {"text": {"type": "string"}, "base64": {"type": "string"}},
            "additionalProperties": false
        }
    }
});

static const char output_schema[] = JSON_TEXT({
    "type": "object",
    "properties": {
        "execution": {"type": "string", "description": "Its ID in the audit log."},
        "ending": {"type": "string", "description": "exited, what else ended it, or running."},
        "fetch": {"type": "string", "description": "The URI of a call that still runs."},
        "exitCode": {"type": "integer"},
        "stdout": {"type": "string"},
        "stderr": {"type": "string"},
        "notes": {"type": "array", "items": {"type": "string"}},
        "deniedHosts": {"type": "array", "items": {"type": "string"}},
        "files": {"type": "array", "items": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "bytes": {"type": "integer"},
                           "text": {"type": "string"}, "base64": {"type": "string"}, "uri": {"type": "string"}},
            "required": ["name", "bytes"]
        }},
        "incomplete": {"type": "array", "description": "What the program produced that did not arrive.", "items": {
            "type": "object",
            "properties": {"subject": {"type": "string"}, "reason": {"type": "string"}, "key": {"type": "string"}},
            "required": ["subject", "reason"]
        }}
    },
    "required": ["stdout", "stderr", "notes"]
});
/* clang-format on */

static string_list languages_of(struct arena *arena, const struct tool_facts *facts)
{
    string_list names = {0};

    FOR_EACH_IN_ARRAY (language, languages)
        if (strings_contain(facts->interpreters, language->program))
            LIST_PUSH(arena, names, language->name);
    return names;
}

static const char *describe(struct arena *arena, const struct tool_facts *facts)
{
    return arena_format(
        arena,
        "Runs a program in a fresh sandbox, and returns what it printed and the files that it wrote to "
        "/output. PNG and JPEG files there come back as images, and large or binary files as resources. "
        "Nothing is kept from one call to the next: no file, variable or process. The files that you pass "
        "are "
        "in /input. The working folder is /workspace; it, /tmp and /output are writable. Long output is cut "
        "in the middle, so print summaries. Give either \"language\" and \"code\", or \"fetch\". %s",
        describe_sandbox(arena, facts));
}

static void put_input_schema(struct arena *arena, const struct tool_facts *facts, struct json_writer *writer)
{
    json_open_object(writer, "inputSchema");
    json_put_string(writer, "type", "object");
    json_open_object(writer, "properties");
    json_open_object(writer, "language");
    json_put_string(writer, "type", "string");
    json_put_strings(writer, "enum", languages_of(arena, facts));
    json_close_object(writer);
    for (const struct json *argument = parse_own(arena, other_arguments)->first; argument;
         argument = argument->next)
        json_put_tree(writer, argument->key, argument);
    json_close_object(writer);
    json_put_bool(writer, "additionalProperties", false);
    json_close_object(writer);
}

void run_code_describe(const struct tool_facts *facts, struct json_writer *writer)
{
    OWNED_ARENA arena = {0};

    json_open_object(writer, NULL);
    json_put_string(writer, "name", RUN_CODE);
    json_put_string(writer, "title", "Run code in a sandbox");
    json_put_string(writer, "description", describe(&arena, facts));
    put_input_schema(&arena, facts, writer);
    json_put_tree(writer, "outputSchema", parse_own(&arena, output_schema));
    json_open_object(writer, "annotations");
    json_put_bool(writer, "openWorldHint", facts->allowed_hosts.count > 0);
    json_close_object(writer);
    json_close_object(writer);
}

static const struct language *find_language(struct arena *arena, const struct tool_facts *facts,
                                            const struct json *name, struct error *err)
{
    FOR_EACH_IN_ARRAY (language, languages)
        if (name && text_equal(language->name, name->text) &&
            strings_contain(facts->interpreters, language->program))
            return language;
    fail(err, "\"language\" must be one of: %s", strings_join(arena, languages_of(arena, facts), ", "));
    return NULL;
}

/* The code is a file, so that it may be of any size, and an error in it quotes the line. */
static bool read_task(struct arena *arena, const struct tool_facts *facts, const struct json *arguments,
                      struct task *task, struct error *err)
{
    static const char *const keys[] = {"language", "code", "stdin", "files", NULL};
    const struct json *code = json_member(arguments, "code");

    *task = (struct task){0};
    if (arguments && !check_members(arguments, keys, err))
        return false;
    if (!code || code->type != JSON_STRING)
        return fail(err, "\"code\" must be the program, as a string");

    const struct language *language = find_language(arena, facts, json_member(arguments, "language"), err);
    if (!language)
        return false;
    LIST_PUSH(arena, task->args, language->program);
    if (language->option)
        LIST_PUSH(arena, task->args, language->option);
    LIST_PUSH(arena, task->args, path_resolve(arena, INPUT_PLACE, language->file));
    return task_add_file(arena, task, language->file, part_of_text(code->text), err) &&
           task_read_inputs(arena, arguments, task, err);
}

static bool fetch(struct calls *calls, const struct asker *asker, const struct json *arguments,
                  struct error *err)
{
    static const char *const keys[] = {"fetch", "offset", NULL};
    struct fetch asked = {text_of(arguments, "fetch"), .wait_seconds = INT32_MAX};

    return check_members(arguments, keys, err) && (asked.uri || fail(err, "\"fetch\" must be a string")) &&
           argument_number(arguments, "offset", &asked.offset, err) && calls_fetch(calls, asker, &asked, err);
}

bool run_code_call(struct calls *calls, const struct asker *asker, const struct json *arguments,
                   struct error *err)
{
    OWNED_ARENA arena = {0};
    struct task task;

    if (json_member(arguments, "fetch"))
        return fetch(calls, asker, arguments, err);
    if (!read_task(&arena, calls->facts, arguments, &task, err))
        return false;

    OWNED_FD file = file_in_memory("task", task_pack(&arena, &task), err);
    const struct call *call = file < 0 ? NULL : call_begin(calls, asker, err);
    if (call)
        service_send(calls->channel,
                     &(struct api_request){API_EXECUTE, .id = (uint32_t)(call - calls->slots)},
                     sizeof(struct api_request), file);
    return call != NULL;
}

static bool read_report(struct reply *reply, int file, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct json *result = NULL;
    struct bytes packed;
    part_list parts;

    if (!file_read_fd(&arena, file, "the result", MAX_CALL_RESOURCE_BYTES + 2 * JSON_MAX_BYTES, &packed,
                      err) ||
        !parts_unpack(&arena, packed, &parts, err) ||
        (parts.count == 0 && !fail(err, "the result is empty")) ||
        !json_parse(&reply->arena, "the result", parts.items[0], JSON_STRICT, &result, err))
        return false;
    reply->from_warden = result;
    for (size_t at = 1; at + PARTS_PER_RESOURCE <= parts.count; at += PARTS_PER_RESOURCE) {
        const struct bytes *resource = &parts.items[at];

        resources_add(resource[RESOURCE_URI].data, resource[RESOURCE_NAME].data, resource[RESOURCE_CONTENT]);
        if (reply->links.count < MAX_SHOWN_FILES + STREAMS)
            reply_link(reply,
                       (struct resource_link){arena_strdup(&reply->arena, resource[RESOURCE_URI].data),
                                              arena_strdup(&reply->arena, resource[RESOURCE_NAME].data),
                                              resource[RESOURCE_CONTENT].length});
    }
    return true;
}

void run_code_hear(struct calls *calls, struct api_answer *answer, int *file)
{
    struct call *call = &calls->slots[answer->id];

    if (answer->kind == ANSWER_STDOUT || answer->kind == ANSWER_STDERR) {
        int *kept = &call->files[answer->kind == ANSWER_STDOUT ? STREAM_OUTPUT : STREAM_ERRORS];

        fd_close(kept);
        *kept = fd_take(file);
        return;
    }
    if (*file < 0 || !read_report(&call->reply, *file, &answer->error))
        reply_fail(&call->reply, answer->error.message);
    call_finish(call);
}
