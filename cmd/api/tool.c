#include "cmd/api/tool.h"

#include "base/needed.h"
#include "base/parts.h"
#include "base/path.h"
#include "base/text.h"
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
        "ending": {"type": "string", "description": "exited, or what else ended it."},
        "exitCode": {"type": "integer"},
        "stdout": {"type": "string"},
        "stderr": {"type": "string"},
        "notes": {"type": "array", "items": {"type": "string"}},
        "deniedHosts": {"type": "array", "items": {"type": "string"}},
        "files": {"type": "array", "items": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "bytes": {"type": "integer"},
                           "text": {"type": "string"}, "base64": {"type": "string"}},
            "required": ["name", "bytes"]
        }},
        "incomplete": {"type": "array", "description": "What the program produced that did not arrive.", "items": {
            "type": "object",
            "properties": {"subject": {"type": "string"}, "reason": {"type": "string"}, "key": {"type": "string"}},
            "required": ["subject", "reason"]
        }}
    },
    "required": ["execution", "ending", "exitCode", "stdout", "stderr", "notes", "deniedHosts", "files", "incomplete"]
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

static const char *describe_limits(struct arena *arena, pair_list limits)
{
    static const char *const words[LIMITS] = {
        [LIMIT_CPUS] = "CPUs",
        [LIMIT_MEMORY] = "memory",
        [LIMIT_PIDS] = "processes and threads",
        [LIMIT_OPEN_FILES] = "open files",
        [LIMIT_WALL_TIME] = "wall time",
        [LIMIT_CPU_TIME] = "CPU time",
        [LIMIT_OUTPUT] = "printed output",
        [LIMIT_SCRATCH] = "disk space",
        [LIMIT_SCRATCH_FILES] = "files on disk",
    };
    string_list parts = {0};

    for (enum limit limit = 0; limit < LIMITS; limit++) {
        const char *value = pairs_find(limits, limit_key(limit)->name);

        if (value)
            LIST_PUSH(arena, parts, arena_format(arena, "%s %s", words[limit], value));
    }
    return parts.count > 0 ? strings_join(arena, parts, ", ") : "none";
}

static const char *describe(struct arena *arena, const struct tool_facts *facts)
{
    const char *network = "There is no network, so nothing can be downloaded or installed.";

    if (facts->allowed_hosts.count > 0)
        network = arena_format(arena, "The network reaches only %s.",
                               strings_join(arena, facts->allowed_hosts, ", "));
    return arena_format(
        arena,
        "Runs a program in a fresh sandbox, and returns what it printed and the files that it wrote to "
        "/output. PNG files there come back as images. Nothing is kept from one call to the next: no file, "
        "variable or process. The files that you pass are in /input. The working folder is /workspace; it, "
        "/tmp and /output are writable. Long output is cut in the middle, so print summaries. %s Limits: %s.",
        network, describe_limits(arena, facts->limits));
}

void json_put_tree(struct json_writer *writer, const char *key, const struct json *value)
{
    const bool object = value->type == JSON_OBJECT;

    if (object || value->type == JSON_ARRAY) {
        (object ? json_open_object : json_open_array)(writer, key);
        for (const struct json *inner = value->first; inner; inner = inner->next)
            json_put_tree(writer, object ? inner->key : NULL, inner);
        (object ? json_close_object : json_close_array)(writer);
    } else if (value->type == JSON_BOOL) {
        json_put_bool(writer, key, value->truth);
    } else {
        (value->type == JSON_NUMBER ? json_put_number : json_put_string)(writer, key, value->text);
    }
}

static const struct json *parse_own(struct arena *arena, const char *text)
{
    const struct json *root = NULL;
    struct error err;

    return needed(json_parse(arena, "a schema", part_of_text(text), JSON_STRICT, &root, &err) ? (void *)root
                                                                                              : NULL);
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
    json_put_strings(writer, "required", (string_list){(const char *[]){"language", "code"}, 2, 0});
    json_put_bool(writer, "additionalProperties", false);
    json_close_object(writer);
}

void tool_describe(const struct tool_facts *facts, struct json_writer *writer)
{
    OWNED_ARENA arena = {0};

    json_open_object(writer, NULL);
    json_put_string(writer, "name", TOOL_NAME);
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
bool tool_read_call(struct arena *arena, const struct tool_facts *facts, const struct json *arguments,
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

struct bytes tool_failure(struct arena *arena, const char *message)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    char *line = arena_strdup(arena, message);

    text_make_printable(line);
    json_open_object(writer, NULL);
    json_open_array(writer, "content");
    json_open_object(writer, NULL);
    json_put_string(writer, "type", "text");
    json_put_string(writer, "text", line);
    json_close_object(writer);
    json_close_array(writer);
    json_put_bool(writer, "isError", true);
    json_close_object(writer);
    return json_end(writer);
}
