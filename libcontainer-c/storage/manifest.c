#include "libcontainer-c/storage/manifest.h"

#include "base/parts.h"

#include <string.h>

#define MAGIC "runcage-manifest-v1"

enum { VERSION, ENTRIES, TEXT, LAYERS, PARTS };

uint64_t manifest_add_text(struct arena *arena, struct manifest *manifest, const char *text)
{
    const uint64_t offset = manifest->text.count;

    do
        LIST_PUSH(arena, manifest->text, *text);
    while (*text++);
    return offset;
}

const char *manifest_text(const struct manifest *manifest, uint64_t offset)
{
    return manifest->text.items + offset;
}

const struct manifest_entry *manifest_child(const struct manifest *manifest,
                                            const struct manifest_entry *directory, const char *name)
{
    for (uint64_t low = 0, high = directory ? directory->children : 0; low < high;) {
        const uint64_t middle = (low + high) / 2;
        const struct manifest_entry *child = &manifest->entries.items[directory->first_child + middle];
        const int order = strcmp(name, manifest_text(manifest, child->name));

        if (order == 0)
            return child;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

/* All whiteouts are links to one inode, whose time changes with each new one. A time without nanoseconds may
 * come from a file system that cannot tell two changes within a second apart. */
bool manifest_entry_is_unchanged(const struct manifest_entry *before, const struct manifest_entry *now)
{
    if (!before || before->kind != now->kind)
        return false;
    return now->kind == ENTRY_WHITEOUT ||
           (before->inode == now->inode && before->changed_seconds == now->changed_seconds &&
            before->changed_nanoseconds == now->changed_nanoseconds && now->changed_nanoseconds != 0);
}

bool manifest_write(int directory, const char *name, const struct manifest *manifest, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct bytes parts[PARTS] = {
        [VERSION] = part_of_text(MAGIC),
        [ENTRIES] = {(char *)manifest->entries.items,
                     manifest->entries.count * sizeof(struct manifest_entry)},
        [TEXT] = {manifest->text.items, manifest->text.count},
        [LAYERS] = strings_pack(&arena, manifest->layers),
    };
    const struct bytes packed = parts_pack(&arena, (part_list){parts, PARTS, 0});

    return file_replace(directory, name, packed.data, packed.length, 0600, err);
}

bool manifest_read(struct arena *arena, int directory, const char *name, struct manifest *manifest,
                   struct error *err)
{
    struct bytes packed;
    part_list parts;

    *manifest = (struct manifest){0};
    if (!file_read(arena, directory, name, INT32_MAX, &packed, err) ||
        !parts_unpack(arena, packed, &parts, err))
        return false;
    if (parts.count != PARTS || strcmp(parts.items[VERSION].data, MAGIC) != 0)
        return fail(err, "%s is not a manifest", name);

    /* A part need not be aligned. */
    const struct bytes entries = parts.items[ENTRIES];
    manifest->entries.items = memcpy(arena_alloc(arena, entries.length + 1, 1), entries.data, entries.length);
    manifest->entries.count = entries.length / sizeof(struct manifest_entry);
    manifest->text.items = parts.items[TEXT].data;
    manifest->text.count = parts.items[TEXT].length;
    return strings_unpack(arena, parts.items[LAYERS], &manifest->layers, err);
}
