#include "base/arena.h"

#include "base/log.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Under AddressSanitizer each allocation is a block of its own, so that an overrun is seen. */
#ifdef __SANITIZE_ADDRESS__
enum { BLOCK_BYTES = 0 };
#else
enum { BLOCK_BYTES = 16384 };
#endif

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t size;
    alignas(max_align_t) unsigned char bytes[];
};

static _Noreturn void out_of_memory(void)
{
    log_error("out of memory");
    _exit(1);
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    struct arena_block *block = arena->blocks;
    size_t bytes = 0;

    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        out_of_memory();
    if (!block || block->used + bytes > block->size) {
        const size_t room = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;

        block = bytes > BLOCK_BYTES ? calloc(1, sizeof *block + room) : malloc(sizeof *block + room);
        if (!block)
            out_of_memory();
        *block = (struct arena_block){.next = arena->blocks, .size = room};
        arena->blocks = block;
    }
    void *memory = block->bytes + block->used;
    block->used += (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);

    /* A page that is never touched costs nothing, and most of a block never is. */
    return bytes > BLOCK_BYTES ? memory : memset(memory, 0, bytes);
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    return memcpy(arena_alloc(arena, length + 1, 1), text, length);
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
        free(block);
    }
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    *capacity = 2 * count + 4;

    void *larger = arena_alloc(arena, *capacity, size);
    return count > 0 ? memcpy(larger, items, count * size) : larger;
}

bool strings_contain(string_list list, const char *text)
{
    FOR_EACH (item, list)
        if (strcmp(*item, text) == 0)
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
