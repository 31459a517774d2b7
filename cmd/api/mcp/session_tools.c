#include "cmd/api/mcp/session_tools.h"

#include "base/text.h"
#include "cmd/api/mcp/arguments.h"
#include "cmd/api/mcp/description.h"
#include "cmd/api/mcp/session_work.h"

#include <sys/param.h>

/* A command that is started in the background has this long to fail at once. */
enum { BACKGROUND_ANSWER_MS = 300 };

struct session_tool {
    const char *name, *title, *description;
    const char *arguments;           /* the members of a JSON Schema, but for those that all tools share */
    void (*work)(struct call *call); /* NULL for `fetch`, which begins no call */
    bool runs_code, only_reads, needs_project;
};

/* clang-format off */
static const struct session_tool tools[] = {
    {"run_cell", "Run a cell",
     "Runs code as a notebook does: variables, imports and files last from one call to the next. Returns what "
     "the cell printed, the value of its last expression, and its figures as images. What a process that it "
     "leaves in the background prints later is discarded.",
     JSON_TEXT("required": ["code"], "properties": {
         "code": {"type": "string"},
         "language": {"type": "string", "description": "python (the default), javascript (with node) or bash. Each has a state of its own."}
     }), work_run_cell, .runs_code = true},
    {"run_command", "Run a command",
     "Runs a shell command, in a new bash (or sh, where there is no bash) each time. Files last from one call "
     "to the next. It has no terminal and no input.",
     JSON_TEXT("required": ["command"], "properties": {
         "command": {"type": "string"},
         "timeout": {"type": "integer", "minimum": 0, "description": "Seconds after which it is killed. By default it is not."},
         "background": {"type": "boolean", "description": "Return at once, as for a server. Get its output, or stop it, with fetch."}
     }), work_run_command, .runs_code = true},
    {"read_file", "Read a file",
     "Returns a file of the sandbox: text as text, a PNG or JPEG as an image, and anything else as a resource "
     "that the user can open.",
     JSON_TEXT("required": ["path"], "properties": {
         "path": {"type": "string", "description": "Absolute, or relative to /workspace."}
     }), work_read_file, .only_reads = true},
    {"write_file", "Write a file",
     "Makes or replaces a file of the sandbox, and the folders above it. Give either text or base64.",
     JSON_TEXT("required": ["path"], "properties": {
         "path": {"type": "string", "description": "Absolute, or relative to /workspace."},
         "text": {"type": "string"},
         "base64": {"type": "string"}
     }), .work = work_write_file},
    {"show_changes", "Show the changes",
     "Shows how /workspace differs from the user's folder. You cannot apply the changes: when the session ends "
     "they are kept, and the user is told how to review and apply them.",
     JSON_TEXT("properties": {
         "patch": {"type": "boolean", "description": "Show the changed lines too, and not only the files."}
     }), work_show_changes, .only_reads = true, .needs_project = true},
    {"reset", "Start afresh",
     "Ends the sandbox with all its variables, processes and files. The next call gets a new one. Changes to "
     "the user's files are first put aside for the user.",
     JSON_TEXT("properties": {}), .work = work_reset},
    {"fetch", "Fetch the rest",
     "Takes a runcage:// URI from an earlier result. For a call that still runs, waits and returns its new "
     "output. For a long text, returns a page.",
     JSON_TEXT("required": ["uri"], "properties": {
         "uri": {"type": "string"},
         "offset": {"type": "integer", "minimum": 0, "description": "The byte of the text to start at."},
         "stop": {"type": "boolean", "description": "Kill the command, or interrupt the cell and keep its variables."},
         "wait": {"type": "integer", "minimum": 0, "description": "The most seconds to wait for the call's end."}
     }), .work = NULL},
};
/* clang-format on */

static bool is_offered(const struct session_tool *tool, const struct tool_facts *facts)
{
    return !tool->needs_project || facts->has_project;
}

static const struct json *input_schema(struct arena *arena, const struct session_tool *tool)
{
    return parse_own(arena, arena_format(arena, "{\"type\":\"object\",%s,\"additionalProperties\":false}",
                                         tool->arguments));
}

static const char *describe(struct arena *arena, const struct session_tool *tool,
                            const struct tool_facts *facts)
{
    if (!tool->runs_code)
        return tool->description;
    return arena_format(
        arena,
        "%s It runs in a sandbox, in /workspace%s. Files that it writes to /output are handed "
        "to the user. Long output is cut in the middle, so print summaries. %s",
        tool->description, facts->has_project ? ", which holds a private copy of the user's folder" : "",
        describe_sandbox(arena, facts));
}

void session_tools_describe(const struct tool_facts *facts, struct json_writer *writer)
{
    OWNED_ARENA arena = {0};

    FOR_EACH_IN_ARRAY (tool, tools) {
        if (!is_offered(tool, facts))
            continue;
        json_open_object(writer, NULL);
        json_put_string(writer, "name", tool->name);
        json_put_string(writer, "title", tool->title);
        json_put_string(writer, "description", describe(&arena, tool, facts));
        json_put_tree(writer, "inputSchema", input_schema(&arena, tool));
        json_open_object(writer, "annotations");
        json_put_bool(writer, "readOnlyHint", tool->only_reads);
        json_put_bool(writer, "openWorldHint", tool->runs_code && facts->allowed_hosts.count > 0);
        json_close_object(writer);
        json_close_object(writer);
    }
}

const struct session_tool *session_tool_named(const struct tool_facts *facts, const char *name)
{
    FOR_EACH_IN_ARRAY (tool, tools)
        if (text_equal(tool->name, name) && is_offered(tool, facts))
            return tool;
    return NULL;
}

static bool fetch(struct calls *calls, const struct asker *asker, const struct json *arguments,
                  struct error *err)
{
    struct fetch asked = {text_of(arguments, "uri"), .wait_seconds = INT32_MAX,
                          .stop = argument_is_true(arguments, "stop")};

    return argument_number(arguments, "offset", &asked.offset, err) &&
           argument_number(arguments, "wait", &asked.wait_seconds, err) &&
           calls_fetch(calls, asker, &asked, err);
}

bool session_tool_call(const struct session_tool *tool, struct calls *calls, const struct asker *asker,
                       struct arena *arena, const struct json *arguments, struct error *err)
{
    if (!arguments_check(arguments, input_schema(arena, tool), err))
        return false;
    if (!tool->work)
        return fetch(calls, asker, arguments, err);

    struct call *call = call_begin(calls, asker, err);
    if (!call)
        return false;
    if (argument_is_true(arguments, "background"))
        call->answer_at_ms = MIN(call->answer_at_ms, call->started_ms + BACKGROUND_ANSWER_MS);
    if (tool->work == work_run_cell)
        call_join_queue(call);
    call->arena = *arena;
    *arena = (struct arena){0};
    call_start_thread(call, tool->work, arguments);
    return true;
}
