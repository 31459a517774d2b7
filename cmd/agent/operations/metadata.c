/* Keeps the metadata that an upload gives a file, in its extended attributes. */
#include "cmd/agent/operations/operations.h"

#include "base/text.h"

#include <errno.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>

/* The names of the attributes that hold metadata. A file system without attributes has none. */
static string_list attribute_names(struct arena *arena, const char *path)
{
    static char all[XATTR_LIST_MAX];
    const ssize_t length = listxattr(path, all, sizeof all);
    string_list names = {0};

    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(all + at) + 1)
        if (text_starts_with(all + at, METADATA_PREFIX))
            LIST_PUSH(arena, names, arena_strdup(arena, all + at));
    return names;
}

/* A program in the sandbox may set such attributes too. Those that no upload could have set, because they are
 * not text or are too large, are not metadata. */
pair_list metadata_read(struct arena *arena, const char *path)
{
    const string_list names = attribute_names(arena, path);
    size_t room = MAX_METADATA_BYTES;
    pair_list metadata = {0};

    FOR_EACH (name, names) {
        char value[MAX_METADATA_BYTES + 1] = "";
        const ssize_t length = getxattr(path, *name, value, MAX_METADATA_BYTES);
        const size_t size = strlen(*name) + strlen(value);

        if (length != (ssize_t)strlen(value) || size > room || !text_is_printable(*name) ||
            !text_is_printable(value))
            continue;
        room -= size;
        LIST_PUSH(arena, metadata,
                  (struct pair){*name + strlen(METADATA_PREFIX), arena_strdup(arena, value)});
    }
    return metadata;
}

bool metadata_replace(const char *path, pair_list metadata, struct error *err)
{
    OWNED_ARENA arena = {0};
    const string_list names = attribute_names(&arena, path);

    FOR_EACH (name, names)
        if (removexattr(path, *name) < 0 && errno != ENODATA)
            return fail_errno(err, "clear the metadata of %s", path);
    FOR_EACH (pair, metadata)
        if (setxattr(path, arena_format(&arena, METADATA_PREFIX "%s", pair->key), pair->value,
                     strlen(pair->value), 0) < 0)
            return fail_errno(err, "set the metadata of %s", path);
    return true;
}
