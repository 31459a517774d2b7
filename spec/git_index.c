/* Parses git's index file, which is untrusted input, and patches flags in a copy of it. */
#include "spec/git_index.h"

#include "base/digest.h"
#include "base/text.h"

#include <limits.h>
#include <nettle/macros.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <string.h>
#include <sys/param.h>

enum { HEADER_BYTES = 12, STAT_BYTES = 40, FLAGS_BYTES = 2, EXTENSION_HEADER_BYTES = 8 };
enum { MODE_AT = 24, MODE_BYTES = 4 };
enum {
    FLAG_ASSUME_UNCHANGED = 0x8000,
    FLAG_EXTENDED = 0x4000,
    FLAG_STAGE = 0x3000,
    FLAG_NAME_LENGTH = 0xfff
};

/* Version 4 stores each name as a difference from the previous one, so a small hostile file could expand to a
 * huge amount of text. An entry takes at least 64 bytes, so this bound allows names of 256 bytes on
 * average. */
enum { MAX_EXPANSION = 4 };

struct reader {
    const uint8_t *data;
    size_t at, end; /* the checksum follows the end */
    uint32_t version;
    size_t name_bytes;
    char name[PATH_MAX]; /* the name of the latest entry */
};

/* In version 4, a name starts with the number of bytes to take off the end of the one before it. */
static bool read_shared_length(struct reader *reader, size_t *shared)
{
    const size_t previous = strlen(reader->name);
    size_t dropped = 0;

    while (reader->at < reader->end && dropped <= previous) {
        const uint8_t byte = reader->data[reader->at++];

        dropped = dropped << 7 | (byte & 0x7f);
        if (!(byte & 0x80)) {
            *shared = previous - dropped;
            return dropped <= previous;
        }
        dropped++;
    }
    return false;
}

static bool read_entry(struct arena *arena, struct reader *reader, struct git_index *index)
{
    const size_t start = reader->at;
    const size_t flags_at = start + STAT_BYTES + index->hash_size;
    size_t shared = 0;

    if (flags_at + FLAGS_BYTES > reader->end)
        return false;

    const unsigned flags = (unsigned)READ_UINT16(reader->data + flags_at);
    reader->at = flags_at + (flags & FLAG_EXTENDED ? 2 * FLAGS_BYTES : FLAGS_BYTES);
    if ((reader->version == 4 && !read_shared_length(reader, &shared)) || reader->at >= reader->end)
        return false;

    const size_t length = strnlen((const char *)reader->data + reader->at, reader->end - reader->at);
    reader->name_bytes += shared + length;
    if (shared + length >= PATH_MAX || MIN(shared + length, FLAG_NAME_LENGTH) != (flags & FLAG_NAME_LENGTH) ||
        reader->name_bytes > MAX_EXPANSION * reader->end)
        return false;
    *(char *)mempcpy(reader->name + shared, reader->data + reader->at, length) = '\0';
    LIST_PUSH(arena, index->entries, (struct git_entry){arena_strdup(arena, reader->name), flags_at});

    /* Before version 4, NULs pad each entry to a multiple of eight bytes. */
    reader->at += length + 1;
    if (reader->version < 4)
        reader->at = start + (reader->at - start + 7) / 8 * 8;
    return true;
}

/* Fails at the extension "link", which marks a split index whose entries are mostly in another file. */
static bool skip_extensions(struct reader *reader)
{
    while (reader->at + EXTENSION_HEADER_BYTES <= reader->end &&
           memcmp(reader->data + reader->at, "link", 4) != 0)
        reader->at += EXTENSION_HEADER_BYTES + (size_t)READ_UINT32(reader->data + reader->at + 4);
    return reader->at == reader->end;
}

static bool parse_with_hash_size(struct arena *arena, struct git_index *index, size_t hash_size)
{
    const uint8_t *data = (const uint8_t *)index->content.data;

    if (index->content.length < HEADER_BYTES + hash_size || memcmp(data, "DIRC", 4) != 0)
        return false;

    struct reader reader = {.data = data,
                            .at = HEADER_BYTES,
                            .end = index->content.length - hash_size,
                            .version = READ_UINT32(data + 4)};
    index->hash_size = hash_size;
    index->entries.count = 0;
    for (uint32_t left = READ_UINT32(data + 8); left > 0; left--)
        if (!read_entry(arena, &reader, index))
            return false;
    return reader.version >= 2 && reader.version <= 4 && skip_extensions(&reader);
}

/* The file does not say which hash it uses. With the wrong hash size its lengths do not add up, so both are
 * tried. */
bool git_index_parse(struct arena *arena, struct git_index *index)
{
    return parse_with_hash_size(arena, index, SHA1_DIGEST_SIZE) ||
           parse_with_hash_size(arena, index, SHA256_DIGEST_SIZE);
}

git_entry_span git_index_find(const struct git_index *index, const char *name, bool is_directory)
{
    OWNED_ARENA arena = {0};
    const char *start = is_directory ? arena_format(&arena, "%s/", name) : name;
    const struct git_entry *entries = index->entries.items;
    size_t first = 0;

    /* The entries are sorted by name. During a merge, a file has several. */
    for (size_t beyond = index->entries.count; first < beyond;) {
        const size_t middle = first + (beyond - first) / 2;

        if (strcmp(entries[middle].name, start) < 0)
            first = middle + 1;
        else
            beyond = middle;
    }

    size_t last = first;
    while (last < index->entries.count &&
           (is_directory ? text_starts_with : text_equal)(entries[last].name, start))
        last++;
    return (git_entry_span){last > first ? entries + first : NULL, last - first, 0};
}

static void hash(const struct git_index *index, struct bytes head, struct bytes body, uint8_t *digest)
{
    const struct nettle_hash *kind = index->hash_size == SHA1_DIGEST_SIZE ? &nettle_sha1 : &nettle_sha256;
    union {
        struct sha1_ctx sha1;
        struct sha256_ctx sha256;
    } context;

    kind->init(&context);
    kind->update(&context, head.length, (const uint8_t *)head.data);
    kind->update(&context, body.length, (const uint8_t *)body.data);
    hash_finish(kind, &context, digest);
}

bool git_entry_holds(const struct git_index *index, const struct git_entry *entry, struct bytes content)
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    char head[32];

    text_format(head, sizeof head, "blob %zu", content.length);
    hash(index, (struct bytes){head, strlen(head) + 1}, content, digest);
    return memcmp(digest, index->content.data + entry->flags_at - index->hash_size, index->hash_size) == 0;
}

void git_index_assume_unchanged(struct bytes copy, git_entry_span entries)
{
    FOR_EACH (entry, entries)
        ((uint8_t *)copy.data)[entry->flags_at] |= FLAG_ASSUME_UNCHANGED >> CHAR_BIT;
}

void git_index_seal(const struct git_index *index, struct bytes copy)
{
    const size_t end = copy.length - index->hash_size;

    hash(index, (struct bytes){copy.data, 0}, (struct bytes){copy.data, end}, (uint8_t *)copy.data + end);
}

struct digest git_index_digest(const struct git_index *index)
{
    struct hasher hasher = hasher_begin();

    FOR_EACH (entry, index->entries) {
        const uint8_t *flags = (const uint8_t *)index->content.data + entry->flags_at;
        const uint8_t *hash = flags - index->hash_size;

        hasher_add_text(&hasher, entry->name);
        hasher_add(&hasher, hash - STAT_BYTES + MODE_AT, MODE_BYTES);
        hasher_add(&hasher, hash, index->hash_size);
        hasher_add(&hasher, &(unsigned){READ_UINT16(flags) & FLAG_STAGE}, sizeof(unsigned));
    }
    return hasher_end(&hasher);
}

void git_index_assume_as(struct git_index *index, const struct git_index *model)
{
    const uint8_t flag = FLAG_ASSUME_UNCHANGED >> CHAR_BIT;

    FOR_EACH (entry, index->entries) {
        const git_entry_span models = git_index_find(model, entry->name, false);
        uint8_t *flags = (uint8_t *)index->content.data + entry->flags_at;

        *flags &= (uint8_t)~flag;
        if (models.items)
            *flags |= (uint8_t)model->content.data[models.items->flags_at] & flag;
    }
    git_index_seal(index, index->content);
}
