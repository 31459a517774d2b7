/* The list of what a sandbox's applies have put on the host. For those paths it takes the baseline's place.
 * It is text, in strcmp's order of the paths, with a NUL after each entry:
 *
 *     MODE SIZE SHA256 PATH
 *
 * The mode is in octal, and 0 for a deletion. What has no content has the size 0 and the hash "-". A git
 * index has the hash of what it stages, which stays the same when git refreshes the file. */
#include "libcontainer-c/changes/internal.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define APPLIED_FILE "applied-v1"

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct change *)a)->path, ((const struct change *)b)->path);
}

void changes_sort(change_list *changes)
{
    if (changes->count > 0)
        qsort(changes->items, changes->count, sizeof *changes->items, by_path);
}

struct change *changes_find(change_list changes, const char *path)
{
    return changes.count == 0 ? NULL
                              : bsearch(&(struct change){.path = path}, changes.items, changes.count,
                                        sizeof *changes.items, by_path);
}

static bool read_list(struct arena *arena, int memory, change_list *applied, struct error *err)
{
    struct bytes text;

    if (!file_read(arena, memory, APPLIED_FILE, INT32_MAX, &text, err))
        return false;
    for (char *line = text.data; line < text.data + text.length; line += strlen(line) + 1) {
        struct change change = {0};
        char *rest = line;

        change.after.mode = (mode_t)strtoul(rest, &rest, 8);
        change.after.size = strtoull(rest, &rest, 10);

        const char *gap = *rest ? strchr(rest + 1, ' ') : NULL;
        if (!gap)
            return fail(err, "the list of applied changes is damaged");
        change.after.sha256 = arena_strndup(arena, rest + 1, (size_t)(gap - rest - 1));
        change.path = gap + 1;
        LIST_PUSH(arena, *applied, change);
    }
    return true;
}

bool applied_read(struct survey *survey, struct error *err)
{
    const int memory = survey->review->memory;

    if (memory >= 0 && !read_list(survey->arena, memory, &survey->applied, err))
        return err->code == ENOENT;
    FOR_EACH (change, survey->applied) {
        const struct host_place place = host_place_of(survey->baseline, change->path);

        change->after.root = survey->host.directories[place.source];
        change->after.path = place.path;
        if (text_equal(git_part(survey->baseline, change->path), "index"))
            change->after.staged = change->after.sha256;
    }
    return true;
}

static struct bytes format_list(struct arena *arena, change_list changes)
{
    string_list lines = {0};
    struct bytes text = {0};

    FOR_EACH (change, changes) {
        const struct version *after = &change->after;
        const bool has_content = version_has_content(after);
        const char *hash = !has_content ? "-" : after->staged ? after->staged : after->sha256;
        const char *line = arena_format(arena, "%o %" PRIu64 " %s %s", after->mode,
                                        has_content ? after->size : 0, hash, change->path);

        LIST_PUSH(arena, lines, line);
        text.length += strlen(line) + 1;
    }

    char *end = text.data = arena_alloc(arena, text.length + 1, 1);
    FOR_EACH (line, lines)
        end = stpcpy(end, *line) + 1;
    return text;
}

struct applied_changes applied_sum(struct arena *arena, change_list changes)
{
    const struct bytes text = format_list(arena, changes);

    return (struct applied_changes){changes.count,
                                    arena_strdup(arena, digest_of(text.data, text.length).hex)};
}

bool applied_write(struct survey *survey, change_list more, struct error *err)
{
    OWNED_ARENA arena = {0};
    change_list all = {0};

    if (survey->review->memory < 0)
        return true;
    LIST_PUSH_ALL(&arena, all, more);
    FOR_EACH (earlier, survey->applied)
        if (!changes_find(more, earlier->path))
            LIST_PUSH(&arena, all, *earlier);
    changes_sort(&all);

    const struct bytes text = format_list(&arena, all);
    return file_replace(survey->review->memory, APPLIED_FILE, text.data, text.length, 0600, err);
}

const struct applied_changes *changes_applied(struct arena *arena, int memory)
{
    struct applied_changes *sum = arena_alloc(arena, 1, sizeof *sum);
    change_list applied = {0};
    struct error unread;

    if (!read_list(arena, memory, &applied, &unread))
        return NULL;
    *sum = applied_sum(arena, applied);
    return sum;
}
