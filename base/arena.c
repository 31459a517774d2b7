/* An arena is a chain of blocks. Allocation takes the next bytes of the newest block, or starts another. */
#include "base/arena.h"

#include "base/log.h"

#include <fnmatch.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

/* Under AddressSanitizer each allocation gets its own block with a poisoned fence before it, and a list's
 * unused capacity is poisoned too. Otherwise an overrun would land in a neighbour and go unreported. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
enum { BLOCK_BYTES = 0, FENCE_BYTES = 32 };
#define LEAST_MAPPED_BYTES SIZE_MAX
#else
enum { BLOCK_BYTES = 16384, FENCE_BYTES = 0, LEAST_MAPPED_BYTES = 65536 };
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t size;
    unsigned char fence[FENCE_BYTES];
    alignas(max_align_t) unsigned char bytes[];
};

static _Noreturn void out_of_memory(void)
{
    log_error("out of memory");
    _exit(1);
}

/* Large blocks come from mmap, already zeroed. Most of a large buffer is never touched, and untouched pages
 * use no memory. */
static struct arena_block *new_block(size_t room)
{
    struct arena_block *block =
        room == BLOCK_BYTES ? malloc(sizeof *block + room)
        : room < LEAST_MAPPED_BYTES
            ? calloc(1, sizeof *block + room)
            : mmap(NULL, sizeof *block + room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (!block || block == MAP_FAILED)
        out_of_memory();
    *block = (struct arena_block){.size = room};
    ASAN_POISON_MEMORY_REGION(block->fence, (size_t)(block->bytes - block->fence));
    return block;
}

static void *take(struct arena *arena, size_t count, size_t size, size_t alignment)
{
    struct arena_block *block = arena->blocks;
    size_t start = block ? (block->used + alignment - 1) & ~(alignment - 1) : 0;
    size_t bytes = 0;

    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        out_of_memory();
    if (!block || start + bytes > block->size) {
        block = new_block(bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES);
        block->next = arena->blocks;
        arena->blocks = block;
        start = 0;
    }
    block->used = start + bytes;
    return bytes > BLOCK_BYTES ? block->bytes + start : memset(block->bytes + start, 0, bytes);
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    return take(arena, count, size, alignof(max_align_t));
}

/* Short strings make up most of a warden's memory, so they get less padding than other objects. Four-byte
 * alignment is kept because netlink messages are copied with this function too. */
char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    return memcpy(take(arena, length + 1, 1, alignof(uint32_t)), text, length);
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_strndup(arena, text, strlen(text));
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    char usual[256];
    va_list arguments;

    va_start(arguments, format);
    const int length = vsnprintf(usual, sizeof usual, format, arguments);
    va_end(arguments);
    if (length < 0)
        out_of_memory();
    if ((size_t)length < sizeof usual)
        return arena_strndup(arena, usual, (size_t)length);

    char *text = arena_alloc(arena, (size_t)length + 1, 1);
    va_start(arguments, format);
    (void)vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;

        arena->blocks = block->next;
        if (block->size < LEAST_MAPPED_BYTES)
            free(block);
        else
            munmap(block, sizeof *block + block->size);
    }
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity) {
        ASAN_UNPOISON_MEMORY_REGION((char *)items + count * size, size);
        return items;
    }
    *capacity = 2 * count + 4;

    char *larger = arena_alloc(arena, *capacity, size);
    ASAN_POISON_MEMORY_REGION(larger + (count + 1) * size, (*capacity - count - 1) * size);
    return count > 0 ? memcpy(larger, items, count * size) : larger;
}

bool strings_contain(string_list list, const char *text)
{
    FOR_EACH (item, list)
        if (text && strcmp(*item, text) == 0)
            return true;
    return false;
}

bool strings_match(string_list patterns, const char *text, int flags)
{
    FOR_EACH (pattern, patterns)
        if (fnmatch(*pattern, text, flags) == 0)
            return true;
    return false;
}

char *strings_join(struct arena *arena, string_list list, const char *separator)
{
    size_t length = 1;

    FOR_EACH (item, list)
        length += strlen(*item) + strlen(separator);

    char *text = arena_alloc(arena, length, 1);
    char *end = text;
    FOR_EACH (item, list)
        end = stpcpy(item == list.items ? end : stpcpy(end, separator), *item);
    return text;
}

char **strings_vector(struct arena *arena, string_list list)
{
    char **vector = arena_alloc(arena, list.count + 1, sizeof *vector);

    return list.count > 0 ? memcpy(vector, list.items, list.count * sizeof *vector) : vector;
}
