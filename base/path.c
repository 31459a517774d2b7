/* String operations on paths, and matching them against patterns. */
#include "base/path.h"

#include "base/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

char *path_clean(struct arena *arena, const char *path)
{
    char *clean = arena_alloc(arena, strlen(path) + 2, 1);
    char *end = clean;

    for (size_t length = 0; *path; path += length) {
        path += strspn(path, "/");
        length = strcspn(path, "/");
        if (length == 2 && text_starts_with(path, "..")) {
            while (end > clean && *--end != '/')
                continue;
        } else if (length > 1 || (length == 1 && *path != '.')) {
            *end++ = '/';
            end = mempcpy(end, path, length);
        }
    }
    if (end == clean)
        *end++ = '/';
    *end = '\0';
    return clean;
}

char *path_resolve(struct arena *arena, const char *directory, const char *path)
{
    if (path[0] == '/')
        return arena_strdup(arena, path);
    return arena_format(arena, "%s/%s", text_equal(directory, "/") ? "" : directory, path);
}

char *path_parent(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');

    if (!slash)
        return arena_strdup(arena, ".");
    return arena_strndup(arena, path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_leaf(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

const char *path_within(const char *path, const char *directory)
{
    if (text_equal(directory, "/"))
        return text_equal(path, "/") ? "" : path;
    if (!text_starts_with(path, directory))
        return NULL;

    const char *rest = path + strlen(directory);
    return *rest == '\0' || *rest == '/' ? rest : NULL;
}

/* Copies the next component of `*path` into `name` and steps past it. Returns false at the end of the path,
 * or if the component is too long. */
static bool take_name(const char **path, char name[NAME_MAX + 1])
{
    *path += strspn(*path, "/");

    const size_t length = strcspn(*path, "/");
    if (length == 0 || length > NAME_MAX)
        return false;
    *(char *)mempcpy(name, *path, length) = '\0';
    *path += length;
    return true;
}

bool path_matches(const char *pattern, const char *path)
{
    /* On a mismatch, only the latest `**` swallows one more component. Backtracking into earlier ones could
     * take exponential time. */
    const char *retry_pattern = NULL;
    const char *retry_path = NULL;
    char wanted[NAME_MAX + 1];
    char name[NAME_MAX + 1];

    while (take_name(&pattern, wanted)) {
        if (text_equal(wanted, "**")) {
            retry_pattern = pattern;
            retry_path = path;
        } else if (!take_name(&path, name)) {
            return false;
        } else if (fnmatch(wanted, name, 0) != 0) {
            if (!retry_pattern || !take_name(&retry_path, name))
                return false;
            pattern = retry_pattern;
            path = retry_path;
        }
    }
    return *pattern == '\0';
}

bool path_matches_any(string_list patterns, const char *path)
{
    FOR_EACH (pattern, patterns)
        if (path_matches(*pattern, path))
            return true;
    return false;
}
