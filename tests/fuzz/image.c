/* What a registry or an archive says of an image. The sections are up to three documents, in each of which
 * "digest":"@" stands for the digest and the size of the next, since a fuzzer could not guess those. */
#include "tests/fuzz/support/fuzz.h"

#include "base/digest.h"
#include "cmd/image/manifest.h"
#include "spec/image_reference.h"

MUTATE_AS_JSON

enum { DOCUMENTS = 3 };

static struct bytes link_to(struct arena *arena, struct bytes text, struct bytes next)
{
    static const char mark[] = "\"digest\":\"@\"";
    const char *at = strstr(text.data, mark);

    return !at ? text
               : part_of_text(arena_format(
                     arena, "%.*s\"digest\":\"sha256:%s\",\"size\":%zu%s", (int)(at - text.data), text.data,
                     digest_of(next.data, next.length).hex, next.length, at + strlen(mark)));
}

static bool supply(void *context, const struct descriptor *descriptor, enum document_kind kind,
                   struct bytes *text, struct error *problem)
{
    const struct bytes *documents = context;

    (void)problem;
    require(descriptor->size == UNKNOWN_SIZE || descriptor->size <= MAX_DOCUMENT_BYTES);
    *text = documents[kind == DOCUMENT_CONFIG ? 2 : 1];
    return true;
}

static void check_manifest(struct arena *arena, const struct manifest *manifest)
{
    struct image_description again;

    require(digest_hex(manifest->description.digest));
    require(manifest->blobs.count == manifest->description.layers.count);
    FOR_EACH (blob, manifest->blobs)
        require(blob->size == UNKNOWN_SIZE || digest_hex(blob->digest));
    FOR_EACH (layer, manifest->description.layers)
        require(digest_hex(layer->diff_id));
    FOR_EACH (variable, manifest->description.env)
        require(strchr(*variable, '=') > *variable);
    require(schema_parse(arena, "described",
                         schema_format(arena, &image_description_schema, &manifest->description),
                         &image_description_schema, &again, &err));
}

/* A reference becomes part of a URL and of a path. */
static void check_reference(struct arena *arena, const char *text)
{
    struct image_reference first, second;

    if (!image_reference_parse(arena, text, &first, &err))
        return;
    require(!strpbrk(first.full, " ?#%\\\r\n") && !strstr(first.full, "/.") && !strchr(first.registry, '@'));
    require(image_reference_parse(arena, first.full, &second, &err) && text_equal(first.full, second.full));
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    struct bytes documents[DOCUMENTS];
    const struct document_source source = {arena, supply, documents};
    struct manifest manifest;

    check_reference(arena, input.data);
    for (size_t i = 0; i < DOCUMENTS; i++)
        documents[i] = next_section(arena, &input);
    for (size_t i = DOCUMENTS - 1; i > 0; i--)
        documents[i - 1] = link_to(arena, documents[i - 1], documents[i]);
    if (manifest_resolve(&source, documents[0], NULL, &manifest, &err))
        check_manifest(arena, &manifest);
    if (manifest_from_layout(&source, documents[0], "tool:1", &manifest, &err))
        check_manifest(arena, &manifest);
    if (manifest_is_docker_save(documents[0]) &&
        manifest_from_docker_save(&source, documents[0], "tool:1", &manifest, &err))
        check_manifest(arena, &manifest);
}
