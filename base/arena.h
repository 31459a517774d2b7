/* Arenas, whose memory is freed all at once, and the growable lists that live in them. Callers never check an
 * allocation: a process that runs out of memory exits, which fails closed. */
#pragma once

#include "base/compiler.h"

struct arena {
    struct arena_block *blocks;
};

#define OWNED_ARENA CLEANUP(arena_free) struct arena

/* Returns zeroed room for `count` objects. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
char *arena_strndup(struct arena *arena, const char *text, size_t length) __attribute__((returns_nonnull));
char *arena_strdup(struct arena *arena, const char *text) __attribute__((returns_nonnull));
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3)
    __attribute__((returns_nonnull));
void arena_free(struct arena *arena);

/* Returns `items` if it has room for one more element, or else a larger copy. LIST_PUSH is built on this. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));

#define LIST(type)       \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

typedef LIST(const char *) string_list;

/* Views an array of strings as a string_list. The view is for reading only. */
#define STRINGS_OF(array) ((string_list){(const char **)(array), COUNT_OF(array), 0})

#define LIST_PUSH(arena, list, ...)                                                                \
    do {                                                                                           \
        (list).items =                                                                             \
            arena_grow(arena, (list).items, (list).count, &(list).capacity, sizeof *(list).items); \
        (list).items[(list).count] = (__VA_ARGS__);                                                \
        (list).count++;                                                                            \
    } while (0)

/* Copying a list copies only its pointer. This gives the copy its own items, so that changing them leaves the
 * original alone. */
#define LIST_DETACH(arena, list)                                                                   \
    do {                                                                                           \
        (list).capacity = 0;                                                                       \
        (list).items =                                                                             \
            arena_grow(arena, (list).items, (list).count, &(list).capacity, sizeof *(list).items); \
    } while (0)

#define FOR_EACH(item, list) \
    for (__typeof__(*(list).items) *item = (list).items; item && item < (list).items + (list).count; item++)

/* Appends the items of `more`, which must be another list. */
#define LIST_PUSH_ALL(arena, list, more) \
    FOR_EACH (pushed, more)              \
    LIST_PUSH(arena, list, *pushed)

/* No list contains NULL. */
bool strings_contain(string_list list, const char *text);

/* Whether `text` matches one of the shell patterns. `flags` are those of fnmatch(3). */
bool strings_match(string_list patterns, const char *text, int flags);

char *strings_join(struct arena *arena, string_list list, const char *separator);

/* Returns the list as a NULL-terminated array, the form that execve takes. */
char **strings_vector(struct arena *arena, string_list list);
