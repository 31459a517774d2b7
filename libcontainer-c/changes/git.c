/* What a diff and an apply need to know about git's own files. */
#include "libcontainer-c/changes/internal.h"

#include "base/path.h"
#include "base/text.h"
#include "spec/git_index.h"

#include <string.h>

enum { MAX_INDEX_BYTES = 256 << 20 };

struct host_place host_place_of(const struct baseline *baseline, const char *path)
{
    for (enum baseline_source source = BASELINE_SOURCES - 1; source != SOURCE_PROJECT; source--) {
        const char *rest = path_within(path, baseline_source_places[source]);

        if (rest && *baseline_source_path(baseline, source))
            return (struct host_place){source, rest + (*rest == '/')};
    }
    return (struct host_place){SOURCE_PROJECT, path};
}

static const char *next_name(const char *name)
{
    const char *end = strchrnul(name, '/');

    return end + (*end == '/');
}

const char *git_part(const struct baseline *baseline, const char *path)
{
    const struct host_place place = host_place_of(baseline, path);

    if (place.source != SOURCE_PROJECT)
        return place.path;
    for (const char *name = path; *name; name = next_name(name))
        if (text_equal(name, ".git") || text_starts_with(name, ".git/"))
            return next_name(name);
    return NULL;
}

/* Whether NTFS would take the name that starts at `name` for `plain`. */
static bool spells(const char *name, const char *plain)
{
    if (strncasecmp(name, plain, strlen(plain)) != 0)
        return false;
    name += strlen(plain);
    return strchr("/\\:", name[strspn(name, ". ")]) != NULL;
}

/* One such path would make `git apply` refuse the whole patch. */
bool git_refuses_path(const char *path, mode_t mode)
{
    for (const char *name = path; name; name = strpbrk(name, "/\\")) {
        name += *name == '/' || *name == '\\';
        if (spells(name, ".git") || spells(name, "git~1") || (S_ISLNK(mode) && spells(name, ".gitmodules")))
            return true;
    }
    return false;
}

static bool read_index(struct arena *arena, struct survey *survey, const char *path, struct version *version,
                       struct git_index *index)
{
    struct error unread;

    *index = (struct git_index){0};
    return text_equal(git_part(survey->baseline, path), "index") && S_ISREG(version->mode) &&
           version->size <= MAX_INDEX_BYTES &&
           version_load(arena, survey, version, &index->content, &unread) && git_index_parse(arena, index);
}

static const char *staged_in(struct arena *arena, struct survey *survey, const char *path,
                             struct version *version)
{
    struct git_index index;

    if (version->staged)
        return version->staged;
    return read_index(arena, survey, path, version, &index)
               ? arena_strdup(arena, git_index_digest(&index).hex)
               : NULL;
}

bool git_indexes_agree(struct survey *survey, const char *path, struct version *a, struct version *b)
{
    OWNED_ARENA arena = {0};

    return text_equal(staged_in(&arena, survey, path, a), staged_in(&arena, survey, path, b));
}

void git_index_prepare(struct survey *survey, const char *path, struct version *index, struct version *host)
{
    OWNED_ARENA arena = {0};
    struct git_index ours, hosts;

    if (!read_index(survey->arena, survey, path, index, &ours))
        return;
    if (!read_index(&arena, survey, path, host, &hosts))
        hosts = (struct git_index){0};
    git_index_assume_as(&ours, &hosts);
    *index = (struct version){.mode = index->mode,
                              .size = index->size,
                              .bytes = ours.content.data,
                              .staged = arena_strdup(survey->arena, git_index_digest(&ours).hex)};
}

bool is_masked(const struct baseline *baseline, const struct baseline_entry *entry)
{
    OWNED_ARENA arena = {0};

    return entry && (entry->flags & BASELINE_MASKED) &&
           ((entry->flags & BASELINE_HIDDEN) ||
            !text_equal(git_part(baseline, baseline_path(&arena, baseline, entry)), "index"));
}
