/* The tests that the recognisers of all engines' volumes share. */
#include "libcontainer-c/admission/volumes/inquiry.h"

#include "base/path.h"
#include "base/text.h"

#include <string.h>

enum { ID_LENGTH = 64 };

bool is_random_id(const char *text)
{
    return text && strlen(text) == ID_LENGTH && strspn(text, "0123456789abcdef") == ID_LENGTH;
}

const char *outermost_match(struct arena *arena, const char *pattern, const char *path)
{
    const char *found = NULL;

    for (; path[1] != '\0' && path_matches(pattern, path); path = path_parent(arena, path))
        found = path;
    return found;
}

/* A file system that was mounted for a volume appears only in the engine's places for that volume. If it
 * appears anywhere else, it is one of the host's. */
static bool is_mounted_for_volume(const struct inquiry *inquiry, const struct mount_entry *entry,
                                  const char *pattern)
{
    const string_list names = mount_table_names(inquiry->arena, inquiry->table, entry, entry->point);

    FOR_EACH (name, names)
        if (!path_matches(pattern, *name) && !path_matches("**/pods/*/volume-subpaths", *name) &&
            !path_matches("**/plugins/kubernetes.io", *name))
            return false;
    return true;
}

enum source_origin look_behind(const struct inquiry *inquiry, const char *top, const char *pattern,
                               enum source_origin origin)
{
    FOR_EACH (entry, inquiry->table) {
        const char *rest = path_within(entry->point, top);

        if (!rest)
            continue;
        if (*rest || !is_mounted_for_volume(inquiry, entry, pattern))
            return ORIGIN_HOST;
        if (origin == ORIGIN_CLAIM || text_equal(entry->type, "tmpfs") ||
            text_equal(entry->type, "hugetlbfs"))
            continue;
        if (!text_starts_with(entry->type, "nfs") && !text_equal(entry->type, "cifs"))
            return ORIGIN_HOST;
        origin = ORIGIN_NAMED_VOLUME;
    }
    return origin;
}
