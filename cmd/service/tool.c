#include "cmd/service/tool.h"

#include "base/fd.h"
#include "base/parts.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/service/task.h"
#include "libcontainer-c/linux/rootfs.h"

#include <fcntl.h>
#include <string.h>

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

/* The base of `once` has the host's /usr alone, so a link that leads out of that leads nowhere. */
static bool base_has(const struct base *base, const struct language *language)
{
    OWNED_ARENA arena = {0};
    OWNED_FD root = open(base->rootfs ? base->rootfs : "/", O_PATH | O_CLOEXEC);
    char *rest = arena_strdup(&arena, DEFAULT_PATH);

    for (const char *directory; (directory = strsep(&rest, ":"));) {
        struct error absent;
        struct stat status;
        OWNED_FD program = rootfs_open(root, path_resolve(&arena, directory, language->program), &absent);
        const char *path = program < 0 ? NULL : fd_path(&arena, program);

        if (path && (base->rootfs || path_within(path, "/usr")) && fstat(program, &status) == 0 &&
            S_ISREG(status.st_mode) && (status.st_mode & 0111))
            return true;
    }
    return false;
}

static string_list languages_of(struct arena *arena, const struct base *base)
{
    string_list names = {0};

    FOR_EACH_IN_ARRAY (language, languages)
        if (base_has(base, language))
            LIST_PUSH(arena, names, language->name);
    return names;
}

bool tool_check(const struct base *base, struct error *err)
{
    OWNED_ARENA arena = {0};

    return languages_of(&arena, base).count > 0 || fail(err, "the base has no python3, node or sh");
}

static const char *describe_limits(struct arena *arena, const struct profile *profile)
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

    for (enum limit limit = 0; limit < LIMITS; limit++)
        if (profile->limits[limit] != NO_LIMIT)
            LIST_PUSH(
                arena, parts,
                arena_format(arena, "%s %s", words[limit], limit_format(limit, profile->limits[limit]).text));
    return parts.count > 0 ? strings_join(arena, parts, ", ") : "none";
}

static const char *describe(struct arena *arena, const struct profile *profile)
{
    const string_list hosts = profile->network.allow;

    return arena_format(arena,
                        "Runs a program in a fresh sandbox, and returns what it printed and the files that "
                        "it wrote to /output. "
                        "PNG files there come back as images. Nothing is kept from one call to the next: no "
                        "file, variable or "
                        "process. The files that you pass are in /input. The working folder is /workspace; "
                        "it, /tmp and /output "
                        "are writable. Long output is cut in the middle, so print summaries. %s Limits: %s.",
                        hosts.count > 0 ? arena_format(arena, "The network reaches only %s.",
                                                       strings_join(arena, hosts, ", "))
                                        : "There is no network, so nothing can be downloaded or installed.",
                        describe_limits(arena, profile));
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

static void put_input_schema(struct arena *arena, const struct base *base, struct json_writer *writer)
{
    json_open_object(writer, "inputSchema");
    json_put_string(writer, "type", "object");
    json_open_object(writer, "properties");
    json_open_object(writer, "language");
    json_put_string(writer, "type", "string");
    json_put_strings(writer, "enum", languages_of(arena, base));
    json_close_object(writer);
    for (const struct json *argument = parse_own(arena, other_arguments)->first; argument;
         argument = argument->next)
        json_put_tree(writer, argument->key, argument);
    json_close_object(writer);
    json_put_strings(writer, "required", (string_list){(const char *[]){"language", "code"}, 2, 0});
    json_put_bool(writer, "additionalProperties", false);
    json_close_object(writer);
}

void tool_describe(const struct profile *profile, const struct base *base, struct json_writer *writer)
{
    OWNED_ARENA arena = {0};

    json_open_object(writer, NULL);
    json_put_string(writer, "name", TOOL_NAME);
    json_put_string(writer, "title", "Run code in a sandbox");
    json_put_string(writer, "description", describe(&arena, profile));
    put_input_schema(&arena, base, writer);
    json_put_tree(writer, "outputSchema", parse_own(&arena, output_schema));
    json_open_object(writer, "annotations");
    json_put_bool(writer, "openWorldHint", profile->network.allow.count > 0);
    json_close_object(writer);
    json_close_object(writer);
}

static const struct language *find_language(struct arena *arena, const struct base *base,
                                            const struct json *name, struct error *err)
{
    FOR_EACH_IN_ARRAY (language, languages)
        if (name && text_equal(language->name, name->text) && base_has(base, language))
            return language;
    fail(err, "\"language\" must be one of: %s", strings_join(arena, languages_of(arena, base), ", "));
    return NULL;
}

/* The code is a file, so that it may be of any size, and an error in it quotes the line. */
bool tool_read_call(struct arena *arena, const struct base *base, const struct json *arguments,
                    struct task *task, struct error *err)
{
    static const char *const keys[] = {"language", "code", "stdin", "files", NULL};
    const struct json *code = json_member(arguments, "code");

    *task = (struct task){0};
    if (arguments && !check_members(arguments, keys, err))
        return false;
    if (!code || code->type != JSON_STRING)
        return fail(err, "\"code\" must be the program, as a string");

    const struct language *language = find_language(arena, base, json_member(arguments, "language"), err);
    if (!language)
        return false;
    LIST_PUSH(arena, task->args, language->program);
    if (language->option)
        LIST_PUSH(arena, task->args, language->option);
    LIST_PUSH(arena, task->args, path_resolve(arena, INPUT_PLACE, language->file));
    LIST_PUSH(
        arena, task->files,
        (struct supplied_file){.path = language->file, .mode = S_IFREG, .content = part_of_text(code->text)});
    return task_read_input(json_member(arguments, "stdin"), task, err) &&
           task_read_files(arena, json_member(arguments, "files"), task, err);
}
