/* A job's order as bytes. Arguments and variables need not be UTF-8, so they go beside the JSON. */
#include "libcontainer-c/backend/deputy/guest_protocol.h"

#include "base/parts.h"

enum { DOCUMENT, ARGS, ENV, BUNDLE_FILTER, FIRST_OWN_FILTER, PARTS = FIRST_OWN_FILTER + OWN_FILTERS };

#define SAVED(key, member, schema) MEMBER(struct order, key, member, schema, OPTIONAL)
static const struct schema saved_plan_schema = {
    OBJECT_OF(struct guest_plan, MEMBER(struct guest_plan, "config", config, &config_schema, REQUIRED),
              MEMBER(struct guest_plan, "networked", networked, &schema_bool, OPTIONAL),
              MEMBER(struct guest_plan, "killsOneProcess", kills_one_process, &schema_bool, OPTIONAL)),
};

static const struct schema order_schema = {
    OBJECT_OF(
        struct order, SAVED("process", config.process, POINTER_TO(&process_schema)),
        SAVED("hooks", config.hooks, &hooks_schema), SAVED("masked", config.masked_paths, &schema_strings),
        SAVED("domainname", config.domainname, &schema_string), SAVED("id", state.id, &schema_string),
        SAVED("bundle", state.bundle, &schema_string), SAVED("annotations", state.annotations, &schema_pairs),
        SAVED("oneOutput", one_output, &schema_bool), SAVED("first", first, &schema_bool),
        SAVED("cpus", share.cpus, &schema_u32), SAVED("memory", share.memory, &schema_u64),
        SAVED("asPid1", as_pid_1, &schema_bool), SAVED("terms", saved_plan, POINTER_TO(&saved_plan_schema))),
};

struct bytes order_pack(struct arena *arena, const struct order *order)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    struct process_config process = *order->config.process;
    struct order bare = *order;
    struct guest_plan saved_plan = order->saved_plan ? *order->saved_plan : (struct guest_plan){0};
    struct bytes parts[PARTS] = {
        [ARGS] = strings_pack(arena, process.args),
        [ENV] = strings_pack(arena, process.env),
        [BUNDLE_FILTER] = order->bundle_filter.program,
    };

    process.args = (string_list){(const char *[]){"-"}, 1, 0};
    process.env = (string_list){0};
    bare.config.process = saved_plan.config.process = &process;
    bare.saved_plan = order->saved_plan ? &saved_plan : NULL;
    schema_encode(&order_schema, &bare, NULL, writer);
    parts[DOCUMENT] = json_end(writer);
    for (size_t i = 0; i < OWN_FILTERS; i++)
        parts[FIRST_OWN_FILTER + i] = order->own_filters[i].program;
    return parts_pack(arena, (part_list){parts, PARTS, 0});
}

/* gVisor knows none of the flags that only tune a filter. */
static struct filter filter_of(struct bytes program)
{
    return program.length > 0 ? (struct filter){.program = program} : (struct filter){0};
}

bool order_unpack(struct arena *arena, struct bytes packed, struct order *order, struct error *err)
{
    struct decoding decoding = {.arena = arena, .err = err};
    const struct json *root = NULL;
    part_list parts;

    *order = (struct order){0};
    if (!parts_unpack(arena, packed, &parts, err) || (parts.count != PARTS && !fail(err, "not an order")) ||
        !json_parse(arena, "the order", parts.items[DOCUMENT], JSON_STRICT, &root, err) ||
        !schema_decode(&order_schema, root, order, &decoding))
        return false;
    order->bundle_filter = filter_of(parts.items[BUNDLE_FILTER]);
    for (size_t i = 0; i < OWN_FILTERS; i++)
        order->own_filters[i] = filter_of(parts.items[FIRST_OWN_FILTER + i]);
    return (order->config.process || fail(err, "the order has no process")) &&
           strings_unpack(arena, parts.items[ARGS], &order->config.process->args, err) &&
           strings_unpack(arena, parts.items[ENV], &order->config.process->env, err);
}
