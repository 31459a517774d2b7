/* `runcage image`: the operator's side of the image store. */
#include "cmd/runcage/verb.h"

#include "base/clock.h"
#include "cmd/runcage/table.h"
#include "libcontainer-c/storage/image_pull.h"

#include <errno.h>
#include <stdio.h>

struct image_flags {
    const char *max_size, *max_files, *tenant;
    bool plain_http, json;
};

static bool parse_limit(const char *flag, const char *text, enum unit unit, uint64_t *value,
                        struct error *err)
{
    return !text || (quantity_parse(text, unit, value) && *value > 0 && *value < UINT64_C(1) << 50) ||
           fail(err, "%s: expected %s above 0; found \"%.40s\"", flag, quantity_example(unit), text);
}

static bool read_options(const struct image_flags *flags, struct image_options *options, struct error *err)
{
    *options = (struct image_options){.plain_http = flags->plain_http};
    return parse_limit("--max-size", flags->max_size, UNIT_BYTES, &options->max_bytes, err) &&
           parse_limit("--max-files", flags->max_files, UNIT_COUNT, &options->max_files, err);
}

static bool open_store(struct call *call, struct image_store *store, struct error *err)
{
    return image_store_open(call->arena, runtime_images(call->arena), store, err);
}

/* `pull` has one operand, and `import` two. */
static bool acquire(struct call *call, struct error *err)
{
    const char *const *operands = call->operands.items;
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    struct image_options options;
    struct image image;

    if (!read_options(call->flags, &options, err) || !open_store(call, &store, err) ||
        !(call->operands.count == 1
              ? image_pull(call->arena, &store, operands[0], options, &image, err)
              : image_import(call->arena, &store, operands[0], operands[1], options, &image, err)))
        return false;
    printf("%s %s\n", image.name, image.digest);
    return true;
}

/* An image that is being removed counts for less, which is no failure. */
static bool measure(const struct image_store *store, string_list layers, uint64_t *total, struct error *err)
{
    FOR_EACH (id, layers) {
        uint64_t bytes = 0;

        if (!layer_size(store, *id, &bytes, err) && err->code != ENOENT)
            return false;
        *total += bytes;
    }
    return true;
}

static struct timestamp time_of(const struct image *image)
{
    return clock_timestamp_at(
        (struct timespec){(time_t)(image->created_ms / 1000), (long)(image->created_ms % 1000) * 1000000});
}

static void put_image(struct json_writer *writer, const struct image *image, uint64_t bytes)
{
    json_open_object(writer, NULL);
    json_put_string(writer, "name", image->name);
    json_put_string(writer, "tenant", image->tenant);
    json_put_string(writer, "kind", image_kind_name(image->kind));
    json_put_string(writer, "digest", image->digest);
    json_put_string(writer, "created", time_of(image).text);
    json_put_u64(writer, "size", bytes);
    json_put_strings(writer, "layers", image->layers);
    json_put_strings(writer, "env", image->env);
    json_put_string(writer, "workdir", image->workdir);
    json_put_string(writer, "user", image->user);
    json_put_string(writer, "sandbox", image->sandbox);
    json_close_object(writer);
}

static bool list(struct call *call, struct error *err)
{
    const struct image_flags *flags = call->flags;
    struct arena *arena = call->arena;
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    struct table table = {.arena = arena, .indent = ""};
    image_list images;

    if (!open_store(call, &store, err) || !images_list_all(arena, &store, &images, err))
        return false;

    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    bool measured = true;
    json_open_array(writer, NULL);
    TABLE_ADD(&table, "NAME", "TENANT", "KIND", "DIGEST", "SIZE", "CREATED");
    FOR_EACH (image, images) {
        uint64_t bytes = 0;

        measured = measured && measure(&store, image->layers, &bytes, err) &&
                   measure(&store, image->project_layers, &bytes, err);
        put_image(writer, image, bytes);
        TABLE_ADD(&table, image->name, image->tenant ? image->tenant : "-", image_kind_name(image->kind),
                  arena_format(arena, "%.19s", image->digest),
                  arena_format(arena, "%.1f MiB", (double)bytes / (1 << 20)),
                  arena_format(arena, "%.19sZ", time_of(image).text));
    }
    json_close_array(writer);

    const struct bytes json = json_end(writer);
    if (measured && flags->json)
        printf("%s", json.data);
    else if (measured)
        table_print(&table);
    return measured;
}

static bool remove_image(struct call *call, struct error *err)
{
    const struct image_flags *flags = call->flags;
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;

    return open_store(call, &store, err) && image_remove(&store, flags->tenant, call->operands.items[0], err);
}

#define LIMIT_FLAGS                                                                                        \
    FLAG(struct image_flags, "max-size", NULL, "SIZE", "refuse an image that takes more (default: 32GiB)", \
         max_size),                                                                                        \
        FLAG(struct image_flags, "max-files", NULL, "N",                                                   \
             "refuse an image with more files (default: 2000000)", max_files)

static const struct flag pull_flags[] = {
    LIMIT_FLAGS,
    FLAG(struct image_flags, "plain-http", NULL, NULL, "talk to the registry without TLS", plain_http),
    {0},
};

static const struct flag import_flags[] = {LIMIT_FLAGS, {0}};

static const struct flag list_flags[] = {
    FLAG(struct image_flags, "json", NULL, NULL, "print JSON", json),
    {0},
};

static const struct flag remove_flags[] = {
    FLAG(struct image_flags, "tenant", NULL, "NAME", "remove this tenant's image, and not the operator's",
         tenant),
    {0},
};

#define TAKES(words, count, table)                                                             \
    .operands = (words), .least_operands = (count), .max_operands = (count), .flags = (table), \
    .flags_size = sizeof(struct image_flags), .takes_global_flags = true

static const struct verb verb_image_pull = {
    .name = "image pull",
    .summary = "fetch an image from a registry",
    TAKES("REF", 1, pull_flags),
    .run = acquire,
};

static const struct verb verb_image_import = {
    .name = "image import",
    .summary = "store a `docker save` archive, an OCI layout or a tar of a root; - is stdin",
    TAKES("PATH NAME", 2, import_flags),
    .run = acquire,
};

static const struct verb verb_image_list = {
    .name = "image list",
    .summary = "list images, snapshots and built templates, the newest first",
    TAKES("", 0, list_flags),
    .run = list,
};

static const struct verb verb_image_remove = {
    .name = "image remove",
    .summary = "remove an image or a snapshot, and the layers that nothing else uses",
    TAKES("NAME", 1, remove_flags),
    .run = remove_image,
};

static const struct verb *const verbs[] = {&verb_image_pull, &verb_image_import, &verb_image_list,
                                           &verb_image_remove, NULL};

const struct verb verb_image = {
    .name = "image",
    .summary = "pull, import, list and remove images",
    .verbs = verbs,
};
