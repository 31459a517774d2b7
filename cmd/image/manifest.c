/* Follows an index to this machine's manifest, and that to its config and layers. */
#include "cmd/image/manifest.h"

#include "base/digest.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "spec/image_reference.h"

#include <inttypes.h>
#include <string.h>

#if defined(__x86_64__)
#define ARCHITECTURE "amd64"
#define BASE_VARIANT "v1"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#define BASE_VARIANT "v8"
#elif defined(__riscv)
#define ARCHITECTURE "riscv64"
#define BASE_VARIANT "rva20u64"
#elif defined(__powerpc64__)
#define ARCHITECTURE "ppc64le"
#define BASE_VARIANT "power8"
#else
#error "The name that registries give this architecture is not known."
#endif

enum { MAX_NESTED_INDEXES = 4, MAX_NAMES_SHOWN = 12 };

/* Returns NULL for a member that is absent, empty or not a string. */
static const char *text_at(const struct json *object, const char *key)
{
    const struct json *member = json_member(object, key);

    return member && member->type == JSON_STRING && member->text[0] ? member->text : NULL;
}

/* Go writes an empty list as null. */
static bool read_strings(struct arena *arena, const struct json *array, string_list *strings,
                         struct error *err)
{
    *strings = (string_list){0};
    if (!array || array->type == JSON_NULL)
        return true;
    if (!json_expect(array, JSON_ARRAY, err))
        return false;
    JSON_FOR_EACH (item, array) {
        if (!json_expect(item, JSON_STRING, err))
            return false;
        LIST_PUSH(arena, *strings, item->text);
    }
    return true;
}

static bool read_optional_text(const struct json *object, const char *key, const char **text,
                               struct error *err)
{
    const struct json *member = json_member(object, key);

    *text = text_at(object, key);
    return !member || member->type == JSON_NULL || json_expect(member, JSON_STRING, err);
}

bool descriptor_verify(const struct descriptor *descriptor, uint64_t size, const char *hex, struct error *err)
{
    if (descriptor->size != UNKNOWN_SIZE && size != descriptor->size)
        return fail(err, "%s should have %" PRIu64 " bytes, but has %" PRIu64, descriptor->digest,
                    descriptor->size, size);
    return !descriptor->digest || text_equal(digest_hex(descriptor->digest), hex) ||
           fail(err, "what should be %s has the digest sha256:%s", descriptor->digest, hex);
}

static bool read_descriptor(struct arena *arena, const struct json *value, struct descriptor *descriptor,
                            struct error *err)
{
    const struct json *size = json_member(value, "size");

    descriptor->digest = text_at(value, "digest");
    if (!digest_hex(descriptor->digest))
        return json_fail(value, err, "expected a sha256 digest");
    if (!size || size->type != JSON_NUMBER || !number_parse_u64(size->text, &descriptor->size) ||
        descriptor->size > INT64_MAX)
        return json_fail(value, err, "expected a size");
    descriptor->path = arena_format(arena, "blobs/sha256/%s", digest_hex(descriptor->digest));
    return true;
}

/* Gives the descriptor a digest if it had none. */
static bool load(const struct document_source *source, struct descriptor *descriptor, enum document_kind kind,
                 const struct json **root, struct error *err)
{
    const char *name = kind == DOCUMENT_CONFIG ? "the config" : "the manifest";
    struct bytes text;

    if (descriptor->size != UNKNOWN_SIZE && descriptor->size > MAX_DOCUMENT_BYTES)
        return fail(err, "%s is larger than %d MiB", name, MAX_DOCUMENT_BYTES >> 20);
    if (!source->read(source->context, descriptor, kind, &text, err))
        return fail_within(err, "%s", name);

    const struct digest found = digest_of(text.data, text.length);
    if (!descriptor_verify(descriptor, text.length, found.hex, err))
        return fail_within(err, "%s", name);
    descriptor->digest = arena_format(source->arena, "sha256:%s", found.hex);
    return json_parse(source->arena, name, text, JSON_STRICT, root, err);
}

static bool runs_here(const struct json *platform)
{
    const char *os = text_at(platform, "os"), *architecture = text_at(platform, "architecture");

    return (!os || text_equal(os, "linux")) && (!architecture || text_equal(architecture, ARCHITECTURE));
}

static const char *platform_name(struct arena *arena, const struct json *platform)
{
    const char *os = text_at(platform, "os"), *architecture = text_at(platform, "architecture");

    return arena_format(arena, "%.20s/%.20s", os ? os : "?", architecture ? architecture : "?");
}

static bool read_config(const struct document_source *source, struct descriptor *descriptor,
                        struct manifest *manifest, struct error *err)
{
    struct image_description *description = &manifest->description;
    const struct json *root;
    string_list diff_ids;

    if (!load(source, descriptor, DOCUMENT_CONFIG, &root, err))
        return false;
    if (!runs_here(root))
        return fail(err, "the image is for %s, and this machine is linux/" ARCHITECTURE,
                    platform_name(source->arena, root));

    const struct json *settings = json_member(root, "config");
    if (!read_strings(source->arena, json_member(json_member(root, "rootfs"), "diff_ids"), &diff_ids, err) ||
        !read_strings(source->arena, json_member(settings, "Env"), &description->env, err) ||
        !read_optional_text(settings, "WorkingDir", &description->workdir, err) ||
        !read_optional_text(settings, "User", &description->user, err))
        return false;
    FOR_EACH (variable, description->env)
        if (**variable == '=' || !strchr(*variable, '='))
            return fail(err, "the config's variable \"%.60s\" is not NAME=VALUE", *variable);
    if (diff_ids.count != manifest->blobs.count)
        return fail(err, "the manifest has %zu layers, but the config %zu", manifest->blobs.count,
                    diff_ids.count);
    FOR_EACH (id, diff_ids) {
        if (!digest_hex(*id))
            return fail(err, "the config's diff ID \"%.80s\" is not a sha256 digest", *id);
        LIST_PUSH(source->arena, description->layers, (struct described_layer){*id});
    }
    return true;
}

/* The content tells how a layer is compressed, so the media type serves only to tell what is no layer. */
static bool read_manifest(const struct document_source *source, const struct json *root,
                          struct manifest *manifest, struct error *err)
{
    const struct json *config = json_member(root, "config"), *layers = json_member(root, "layers");
    struct descriptor descriptor;

    if (json_member(root, "fsLayers"))
        return fail(err,
                    "the manifest is in Docker's obsolete schema 1: push the image again with a newer tool");
    if (!config || !layers || layers->type != JSON_ARRAY)
        return fail(err, "the manifest has no config or no layers");
    JSON_FOR_EACH (layer, layers) {
        const char *type = text_at(layer, "mediaType");

        if (type && (!strstr(type, ".tar") || strstr(type, "encrypted") || strstr(type, "helm")))
            return json_fail(layer, err, "%.100s is not a layer that can be unpacked", type);
        if (!read_descriptor(source->arena, layer, &descriptor, err))
            return false;
        LIST_PUSH(source->arena, manifest->blobs, descriptor);
    }
    return read_descriptor(source->arena, config, &descriptor, err) &&
           read_config(source, &descriptor, manifest, err);
}

static void offer(struct arena *arena, string_list *offered, const char *name)
{
    if (name && offered->count < MAX_NAMES_SHOWN && !strings_contain(*offered, name))
        LIST_PUSH(arena, *offered, name);
}

/* A later variant may need instructions that this processor lacks, so it is the last resort. */
static int suitability(const struct json *entry)
{
    const struct json *platform = json_member(entry, "platform");
    const char *variant = text_at(platform, "variant");

    if (!runs_here(platform))
        return 0;
    return !platform ? 2 : !variant || text_equal(variant, BASE_VARIANT) ? 3 : 1;
}

static const char *name_in_layout(const struct json *entry)
{
    const struct json *annotations = json_member(entry, "annotations");
    const char *full = text_at(annotations, "io.containerd.image.name");

    return full ? full : text_at(annotations, "org.opencontainers.image.ref.name");
}

/* Replaces an index with the document that it has for this machine. `only` may be a name that the entry must
 * have. */
static bool descend(const struct document_source *source, const char *only, const struct json **document,
                    struct descriptor *descriptor, struct error *err)
{
    const struct json *best = NULL;
    string_list offered = {0};

    JSON_FOR_EACH (entry, json_member(*document, "manifests")) {
        if (only && !text_equal(name_in_layout(entry), only))
            continue;
        if (suitability(entry) > (best ? suitability(best) : 0))
            best = entry;
        if (offered.count < MAX_NAMES_SHOWN)
            offer(source->arena, &offered, platform_name(source->arena, json_member(entry, "platform")));
    }
    if (!best)
        return fail(err, "there is no image for linux/" ARCHITECTURE ", only for: %s",
                    offered.count > 0 ? strings_join(source->arena, offered, ", ") : "nothing");
    return read_descriptor(source->arena, best, descriptor, err) &&
           load(source, descriptor, DOCUMENT_MANIFEST, document, err);
}

static bool resolve(const struct document_source *source, const struct json *document, const char *digest,
                    struct manifest *manifest, struct error *err)
{
    struct descriptor descriptor;

    *manifest = (struct manifest){.description.digest = digest};
    for (int depth = 0; json_member(document, "manifests"); depth++) {
        if (json_member(document, "layers"))
            return fail(err, "a document claims to be both an index and a manifest");
        if (depth == MAX_NESTED_INDEXES)
            return fail(err, "indexes are nested more than %d deep", MAX_NESTED_INDEXES);
        if (!descend(source, NULL, &document, &descriptor, err))
            return false;
    }
    return read_manifest(source, document, manifest, err);
}

bool manifest_resolve(const struct document_source *source, struct bytes text, const char *expected,
                      struct manifest *manifest, struct error *err)
{
    const struct digest found = digest_of(text.data, text.length);
    const struct json *root;

    if (!json_parse(source->arena, "the manifest", text, JSON_STRICT, &root, err))
        return false;
    /* Schema 1 is hashed without its signature, and has its own message. */
    if (!json_member(root, "fsLayers") &&
        !descriptor_verify(&(struct descriptor){expected, .size = UNKNOWN_SIZE}, 0, found.hex, err))
        return fail_within(err, "the manifest");
    return resolve(source, root, arena_format(source->arena, "sha256:%s", found.hex), manifest, err);
}

/* A layout may name an image by its tag alone. */
static bool is_called(const char *stored, const char *name)
{
    OWNED_ARENA arena = {0};
    struct image_reference a, b;
    struct error ignored;

    return stored && (text_equal(stored, name) ||
                      (image_reference_parse(&arena, name, &a, &ignored) &&
                       (text_equal(a.tag, stored) || (image_reference_parse(&arena, stored, &b, &ignored) &&
                                                      text_equal(a.full, b.full)))));
}

static bool fail_to_choose(struct arena *arena, string_list offered, struct error *err)
{
    return fail(err, "it holds several images, so NAME must be one of theirs: %s",
                offered.count > 0 ? strings_join(arena, offered, ", ") : "but they have none");
}

bool manifest_from_layout(const struct document_source *source, struct bytes text, const char *name,
                          struct manifest *manifest, struct error *err)
{
    const struct json *document;
    const char *chosen = NULL;
    string_list offered = {0};
    struct descriptor descriptor;

    if (!json_parse(source->arena, "index.json", text, JSON_STRICT, &document, err))
        return false;
    JSON_FOR_EACH (entry, json_member(document, "manifests")) {
        offer(source->arena, &offered, name_in_layout(entry));
        if (!chosen && is_called(name_in_layout(entry), name))
            chosen = name_in_layout(entry);
    }
    if (!chosen && offered.count > 1)
        return fail_to_choose(source->arena, offered, err);
    return descend(source, chosen, &document, &descriptor, err) &&
           resolve(source, document, descriptor.digest, manifest, err);
}

bool manifest_is_docker_save(struct bytes text)
{
    OWNED_ARENA arena = {0};
    const struct json *root;
    struct error ignored;

    return json_parse(&arena, "manifest.json", text, JSON_STRICT, &root, &ignored) &&
           root->type == JSON_ARRAY && json_member(json_first(root), "Layers");
}

/* The archive has no descriptors, but it names a config "HEX.json" and any blob "blobs/sha256/HEX". */
static struct descriptor descriptor_of_path(struct arena *arena, const char *path)
{
    const char *leaf = path_leaf(path);
    const char *digest = arena_format(arena, "sha256:%.*s",
                                      (int)(strlen(leaf) - (text_ends_with(leaf, ".json") ? 5 : 0)), leaf);

    return (struct descriptor){digest_hex(digest) ? digest : NULL, UNKNOWN_SIZE, path};
}

static const struct json *choose_saved(struct arena *arena, const struct json *root, const char *name,
                                       struct error *err)
{
    string_list offered = {0}, tags;

    JSON_FOR_EACH (image, root) {
        if (!read_strings(arena, json_member(image, "RepoTags"), &tags, err))
            return NULL;
        FOR_EACH (tag, tags) {
            if (is_called(*tag, name))
                return image;
            offer(arena, &offered, *tag);
        }
    }
    return root->count == 1 || fail_to_choose(arena, offered, err) ? json_first(root) : NULL;
}

bool manifest_from_docker_save(const struct document_source *source, struct bytes text, const char *name,
                               struct manifest *manifest, struct error *err)
{
    struct arena *arena = source->arena;
    const struct json *root;
    string_list layers;

    *manifest = (struct manifest){0};
    if (!json_parse(arena, "manifest.json", text, JSON_STRICT, &root, err))
        return false;

    const struct json *image = choose_saved(arena, root, name, err);
    if (!image || !read_strings(arena, json_member(image, "Layers"), &layers, err))
        return false;
    if (!text_at(image, "Config"))
        return json_fail(image, err, "expected a Config");
    FOR_EACH (path, layers)
        LIST_PUSH(arena, manifest->blobs, descriptor_of_path(arena, *path));

    struct descriptor config = descriptor_of_path(arena, text_at(image, "Config"));
    if (!read_config(source, &config, manifest, err))
        return false;
    manifest->description.digest = config.digest;
    return true;
}
