/* Arguments and variables need not be UTF-8, so they travel beside the JSON and not in it. */
#include "libcontainer-c/protocol/process_spec.h"

#include "base/parts.h"

#include <string.h>

enum { DOCUMENT, ARGS, ENV, BUNDLE_FILTER, FIRST_OWN_FILTER, PARTS = FIRST_OWN_FILTER + OWN_FILTERS };

#define SPEC(key, member, schema) MEMBER(struct process_spec, key, member, schema, OPTIONAL)
static const struct schema sandbox_schema = {
    OBJECT_OF(struct sandbox_spec, MEMBER(struct sandbox_spec, "config", config, &config_schema, REQUIRED),
              MEMBER(struct sandbox_spec, "networked", networked, &schema_bool, OPTIONAL),
              MEMBER(struct sandbox_spec, "killsOneProcess", kills_one_process, &schema_bool, OPTIONAL)),
};

static const struct schema spec_schema = {
    OBJECT_OF(
        struct process_spec, SPEC("process", config.process, POINTER_TO(&process_schema)),
        SPEC("hooks", config.hooks, &hooks_schema), SPEC("masked", config.masked_paths, &schema_strings),
        SPEC("domainname", config.domainname, &schema_string), SPEC("id", state.id, &schema_string),
        SPEC("bundle", state.bundle, &schema_string), SPEC("annotations", state.annotations, &schema_pairs),
        SPEC("oneOutput", one_output, &schema_bool), SPEC("first", first, &schema_bool),
        SPEC("cpus", share.cpus, &schema_u32), SPEC("memory", share.memory, &schema_u64),
        SPEC("lasting", lasting, &schema_bool), SPEC("reaper", has_reaper, &schema_bool),
        SPEC("sandbox", sandbox, POINTER_TO(&sandbox_schema))),
};

struct bytes process_spec_pack(struct arena *arena, const struct process_spec *spec)
{
    struct process_config process = *spec->config.process;
    struct process_spec bare = *spec;
    struct sandbox_spec sandbox = spec->sandbox ? *spec->sandbox : (struct sandbox_spec){0};
    struct bytes parts[PARTS] = {
        [ARGS] = strings_pack(arena, process.args),
        [ENV] = strings_pack(arena, process.env),
        [BUNDLE_FILTER] = spec->bundle_filter,
    };

    process.args = (string_list){(const char *[]){"-"}, 1, 0};
    process.env = (string_list){0};
    bare.config.process = sandbox.config.process = &process;
    bare.sandbox = spec->sandbox ? &sandbox : NULL;
    parts[DOCUMENT] = schema_format(arena, &spec_schema, &bare);
    for (size_t i = 0; i < OWN_FILTERS; i++)
        parts[FIRST_OWN_FILTER + i] = spec->own_filters[i];
    return parts_pack(arena, (part_list){parts, PARTS, 0});
}

bool process_spec_unpack(struct arena *arena, struct bytes packed, struct process_spec *spec,
                         struct error *err)
{
    part_list parts;

    if (!parts_unpack(arena, packed, &parts, err) ||
        (parts.count != PARTS && !fail(err, "not a process spec")) ||
        !schema_parse(arena, "the process spec", parts.items[DOCUMENT], &spec_schema, spec, err))
        return false;
    spec->bundle_filter = parts.items[BUNDLE_FILTER];
    for (size_t i = 0; i < OWN_FILTERS; i++)
        spec->own_filters[i] = parts.items[FIRST_OWN_FILTER + i];
    return (spec->config.process || fail(err, "the process spec has no process")) &&
           strings_unpack(arena, parts.items[ARGS], &spec->config.process->args, err) &&
           strings_unpack(arena, parts.items[ENV], &spec->config.process->env, err);
}

/* Both ends are of one release, so the numbers travel as they lie in memory. */
struct request_numbers {
    struct maybe max_file_bytes;
    uint32_t rows, columns;
    bool is_operation, is_context, terminal;
};

enum { REQUEST_NUMBERS, REQUEST_ARGS, REQUEST_ENV, REQUEST_USER, REQUEST_CWD, REQUEST_PARTS };

struct bytes run_request_pack(struct arena *arena, const struct run_request *request)
{
    struct request_numbers *numbers = arena_alloc(arena, 1, sizeof *numbers);
    struct bytes parts[REQUEST_PARTS] = {
        [REQUEST_NUMBERS] = {(char *)numbers, sizeof *numbers},
        [REQUEST_ARGS] = strings_pack(arena, request->args),
        [REQUEST_ENV] = strings_pack(arena, request->env),
        [REQUEST_USER] = part_of_text(request->user ? request->user : ""),
        [REQUEST_CWD] = part_of_text(request->cwd ? request->cwd : ""),
    };

    /* One by one, so that the padding stays zero and shows nothing of the warden's memory. */
    numbers->max_file_bytes.set = request->max_file_bytes.set;
    numbers->max_file_bytes.value = request->max_file_bytes.value;
    numbers->rows = request->rows;
    numbers->columns = request->columns;
    numbers->is_operation = request->is_operation;
    numbers->is_context = request->is_context;
    numbers->terminal = request->terminal;
    return parts_pack(arena, (part_list){parts, REQUEST_PARTS, 0});
}

bool run_request_unpack(struct arena *arena, struct bytes packed, struct run_request *request,
                        struct error *err)
{
    struct request_numbers numbers;
    part_list parts;

    if (!parts_unpack(arena, packed, &parts, err))
        return false;
    if (parts.count != REQUEST_PARTS || parts.items[REQUEST_NUMBERS].length != sizeof numbers)
        return fail(err, "not a request to run a process");
    memcpy(&numbers, parts.items[REQUEST_NUMBERS].data, sizeof numbers);
    *request = (struct run_request){
        .user = parts.items[REQUEST_USER].length > 0 ? parts.items[REQUEST_USER].data : NULL,
        .cwd = parts.items[REQUEST_CWD].length > 0 ? parts.items[REQUEST_CWD].data : NULL,
        .is_operation = numbers.is_operation,
        .is_context = numbers.is_context,
        .terminal = numbers.terminal,
        .rows = numbers.rows,
        .columns = numbers.columns,
        .max_file_bytes = numbers.max_file_bytes,
    };
    return strings_unpack(arena, parts.items[REQUEST_ARGS], &request->args, err) &&
           strings_unpack(arena, parts.items[REQUEST_ENV], &request->env, err) &&
           (request->args.count > 0 || fail(err, "the command is empty"));
}
