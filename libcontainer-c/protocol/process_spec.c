/* Arguments and variables need not be UTF-8, so they travel beside the JSON and not in it. */
#include "libcontainer-c/protocol/process_spec.h"

#include "base/parts.h"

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
        SPEC("reaper", has_reaper, &schema_bool), SPEC("sandbox", sandbox, POINTER_TO(&sandbox_schema))),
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
