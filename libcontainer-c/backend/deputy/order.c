/* A job's order as bytes. Arguments and variables need not be UTF-8, so they go beside the JSON. */
#include "libcontainer-c/backend/deputy/guest_protocol.h"

#include "base/parts.h"

enum { DOCUMENT, ARGS, ENV, BUNDLE_FILTER, FIRST_OWN_FILTER, PARTS = FIRST_OWN_FILTER + OWN_FILTERS };

#define SAVED(key, member, shape) MEMBER(struct order, key, member, shape, OPTIONAL)
static const struct shape terms_shape = {
    OBJECT_OF(struct guest_terms, MEMBER(struct guest_terms, "config", config, &config_shape, REQUIRED),
              MEMBER(struct guest_terms, "networked", networked, &shape_bool, OPTIONAL),
              MEMBER(struct guest_terms, "killsOneProcess", kills_one_process, &shape_bool, OPTIONAL)),
};

static const struct shape order_shape = {
    OBJECT_OF(
        struct order, SAVED("process", config.process, POINTER_TO(&process_shape)),
        SAVED("hooks", config.hooks, &hooks_shape), SAVED("masked", config.masked_paths, &shape_strings),
        SAVED("domainname", config.domainname, &shape_string), SAVED("id", state.id, &shape_string),
        SAVED("bundle", state.bundle, &shape_string), SAVED("annotations", state.annotations, &shape_pairs),
        SAVED("oneOutput", one_output, &shape_bool), SAVED("first", first, &shape_bool),
        SAVED("cpus", share.cpus, &shape_u32), SAVED("memory", share.memory, &shape_u64),
        SAVED("asPid1", as_pid_1, &shape_bool), SAVED("terms", terms, POINTER_TO(&terms_shape))),
};

struct bytes order_pack(struct arena *arena, const struct order *order)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    struct process process = *order->config.process;
    struct order bare = *order;
    struct guest_terms terms = order->terms ? *order->terms : (struct guest_terms){0};
    struct bytes parts[PARTS] = {
        [ARGS] = strings_pack(arena, process.args),
        [ENV] = strings_pack(arena, process.env),
        [BUNDLE_FILTER] = order->bundle_filter.program,
    };

    process.args = (string_list){(const char *[]){"-"}, 1, 0};
    process.env = (string_list){0};
    bare.config.process = terms.config.process = &process;
    bare.terms = order->terms ? &terms : NULL;
    shape_encode(&order_shape, &bare, NULL, writer);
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
        !shape_decode(&order_shape, root, order, &decoding))
        return false;
    order->bundle_filter = filter_of(parts.items[BUNDLE_FILTER]);
    for (size_t i = 0; i < OWN_FILTERS; i++)
        order->own_filters[i] = filter_of(parts.items[FIRST_OWN_FILTER + i]);
    return (order->config.process || fail(err, "the order has no process")) &&
           strings_unpack(arena, parts.items[ARGS], &order->config.process->args, err) &&
           strings_unpack(arena, parts.items[ENV], &order->config.process->env, err);
}
