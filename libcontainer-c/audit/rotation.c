/* Names, lists and expires the log's rotated files. */
#include "libcontainer-c/audit/rotation.h"

#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* The number is padded with zeros, so that the names sort in the order of the records. */
enum { SUFFIX_DIGITS = 12 };

bool rotation_list(struct arena *arena, const char *log, rotated_files *files, struct error *err)
{
    const char *directory = path_parent(arena, log);
    const char *prefix = arena_format(arena, "%s.", path_leaf(log));
    string_list names = {0};
    uint64_t seq = 0;

    *files = (rotated_files){0};
    if (!directory_list(arena, AT_FDCWD, directory, LIST_ALL, &names, err))
        return err->code == ENOENT;
    FOR_EACH (name, names)
        if (text_starts_with(*name, prefix) && strlen(*name) == strlen(prefix) + SUFFIX_DIGITS &&
            number_parse_u64(*name + strlen(prefix), &seq))
            LIST_PUSH(arena, *files, (struct rotated_file){path_resolve(arena, directory, *name), seq});
    return true;
}

bool rotation_retire(const char *log, uint64_t last_seq, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *name = arena_format(&arena, "%s.%0*" PRIu64, log, SUFFIX_DIGITS, last_seq);
    struct stat taken;

    if (lstat(name, &taken) == 0)
        return fail(err, "rotate: %s exists", name);
    return rename(log, name) == 0 || fail_errno(err, "rotate to %s", name);
}

static bool is_older(const char *path, int64_t age_ms)
{
    struct stat status;

    return stat(path, &status) == 0 && (time(NULL) - status.st_mtime) * 1000 > age_ms;
}

rotated_files rotation_expired(rotated_files files, const struct audit_settings *settings)
{
    size_t expired = 0;

    while (expired + 1 < files.count &&
           ((settings->keep_files.set && files.count - expired > (uint64_t)settings->keep_files.value) ||
            (settings->keep_ms.set && is_older(files.items[expired].path, settings->keep_ms.value))))
        expired++;
    return (rotated_files){files.items, expired, 0};
}
