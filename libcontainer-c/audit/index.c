/* Builds the index of one log file in memory. index_file.c stores it. */
#include "libcontainer-c/audit/index.h"

#include "base/text.h"
#include "libcontainer-c/audit/reader.h"

#include <string.h>
#include <sys/param.h>

/* A block of this size holds about 200 terms. With that many, the Bloom filter's false positives make a
 * search read one block in 2,000 needlessly. */
enum { BLOCK_BYTES = 128 << 10, BITS_PER_TERM = 5, FILTER_BITS = 8 * sizeof((struct index_block){0}.bloom) };

/* FNV-1a, with a last round that spreads its high bits over the low ones. */
static uint64_t hash(uint64_t seed, const char *text, size_t length)
{
    const uint64_t prime = UINT64_C(0x100000001b3);
    uint64_t value = (UINT64_C(0xcbf29ce484222325) ^ seed) * prime;

    for (size_t i = 0; i < length; i++)
        value = (value ^ (unsigned char)text[i]) * prime;
    value = (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ value >> 32;
}

uint64_t index_term(enum term_kind kind, const char *text)
{
    size_t length = strlen(text);

    if (kind == TERM_CONTAINER_PREFIX && length >= SHORT_ID_LENGTH)
        length = SHORT_ID_LENGTH;
    else if (kind == TERM_CONTAINER_PREFIX || kind == TERM_EXECUTION_PREFIX)
        length = MIN(length, MIN_ID_PREFIX);
    return hash(kind, text, length);
}

bool block_may_hold(const struct index_block *block, uint64_t term)
{
    for (int i = 0; i < BITS_PER_TERM; i++, term /= FILTER_BITS)
        if (!(block->bloom[term % FILTER_BITS / 8] & 1U << term % 8))
            return false;
    return true;
}

static void add_term(struct index_block *block, enum term_kind kind, const char *text)
{
    uint64_t term = text ? index_term(kind, text) : 0;

    for (int i = 0; text && i < BITS_PER_TERM; i++, term /= FILTER_BITS)
        block->bloom[term % FILTER_BITS / 8] |= (uint8_t)(1U << term % 8);
}

/* Most executions are short, so the matching start is usually near the end of the list. */
bool open_starts_remove(open_start_list *starts, uint64_t execution)
{
    for (size_t i = starts->count; i > 0; i--) {
        if (starts->items[i - 1].execution == execution) {
            memmove(&starts->items[i - 1], &starts->items[i], (starts->count - i) * sizeof *starts->items);
            starts->count--;
            return true;
        }
    }
    return false;
}

static void add_terms(struct index_block *block, const struct json *record)
{
    const char *container = record_text(record, "container");
    const char *ending = record_ending(record);
    char prefix[MIN_ID_PREFIX + 1];

    text_format(prefix, sizeof prefix, "%s", container ? container : "");
    add_term(block, TERM_EXECUTION_PREFIX, record_text(record, "execution"));
    add_term(block, TERM_CONTAINER, container);
    add_term(block, TERM_CONTAINER_PREFIX, container);
    add_term(block, TERM_CONTAINER_PREFIX, prefix);
    if (text_equal(record_text(record, "event"), "network"))
        add_term(block, TERM_NETWORK_OF_POD, record_text(record, "pod.uid"));
    if (ending) {
        add_term(block, TERM_ANY_ENDING, "");
        add_term(block, TERM_ENDING, ending);
        add_term(block, TERM_PRINCIPAL, record_text(record, "principal"));
        add_term(block, TERM_PROFILE, record_text(record, "profile"));
    }
}

struct indexing {
    struct arena *arena;
    struct log_index *index;
};

static void pair_up(const struct indexing *indexing, const struct json *record, uint64_t offset)
{
    struct log_index *index = indexing->index;
    const char *event = record_text(record, "event");
    const char *id = record_text(record, "execution");

    if (!id)
        return;

    const uint64_t execution = hash(0, id, strlen(id));
    if (text_equal(event, "start"))
        LIST_PUSH(indexing->arena, index->open_starts, (struct open_start){execution, offset});
    else if (text_equal(event, "end") && !open_starts_remove(&index->open_starts, execution))
        LIST_PUSH(indexing->arena, index->unmatched_ends, execution);
}

static bool index_line(void *context, const struct log_line *line, struct error *err)
{
    const struct indexing *indexing = context;
    struct log_index *index = indexing->index;
    OWNED_ARENA arena = {0};
    const struct json *record = NULL;

    if (!json_parse(&arena, line->file, line->text, JSON_STRICT, &record, err) ||
        !record_text(record, "time"))
        return true;
    if (index->blocks.count == 0 ||
        line->offset >= index->blocks.items[index->blocks.count - 1].offset + BLOCK_BYTES)
        LIST_PUSH(indexing->arena, index->blocks,
                  (struct index_block){.offset = line->offset, .earliest = "\xff"});

    struct index_block *block = &index->blocks.items[index->blocks.count - 1];
    const char *time = record_text(record, "time");
    if (strcmp(time, block->earliest) < 0)
        text_format(block->earliest, sizeof block->earliest, "%s", time);
    if (strcmp(time, block->latest) > 0)
        text_format(block->latest, sizeof block->latest, "%s", time);
    add_terms(block, record);
    pair_up(indexing, record, line->offset);
    return true;
}

bool index_extend(struct arena *arena, struct log_index *index, int fd, const char *path, uint64_t size,
                  struct error *err)
{
    if (size <= index->bytes)
        return true;
    if (!log_read_part(fd, path, index->bytes, size, index_line, &(struct indexing){arena, index}, err))
        return false;
    index->bytes = size;
    return true;
}
