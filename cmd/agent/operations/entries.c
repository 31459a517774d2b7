/* Describes files, one at a time or a directory's worth. */
#include "cmd/agent/operations/operations.h"

#include "base/number.h"
#include "base/output.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/passwd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* The names that were looked up last. Without them, a listing would read /etc/passwd for each file. */
struct known_names {
    const char *file;
    struct known_name {
        uint32_t id;
        char name[LOGIN_NAME_MAX]; /* empty while this place is unused */
    } names[16];
};

static struct known_names users = {.file = "/etc/passwd"}, groups = {.file = "/etc/group"};

static const char *look_up(struct arena *arena, const char *file, uint32_t id)
{
    struct bytes text = small_file_read(arena, file, MAX_PASSWD_BYTES);

    for (struct passwd_line line; passwd_next(&text.data, &line);)
        if (line.id == id && *line.fields[FIELD_NAME])
            return line.fields[FIELD_NAME];
    return arena_format(arena, "%u", id);
}

static const char *name_for(struct arena *arena, struct known_names *known, uint32_t id)
{
    struct known_name *place = &known->names[id % COUNT_OF(known->names)];

    if (!*place->name || place->id != id) {
        place->id = id;
        text_format(place->name, sizeof place->name, "%s", look_up(arena, known->file, id));
    }
    return arena_strdup(arena, place->name);
}

static bool read_link(struct arena *arena, struct file_entry *entry, struct error *err)
{
    char text[PATH_MAX] = "";
    struct stat status;

    if (readlink(entry->path, text, sizeof text - 1) < 0)
        return fail_errno(err, "read the link %s", entry->path);
    entry->link = arena_strdup(arena, text);
    if (realpath(entry->path, text) && stat(text, &status) == 0) {
        entry->target = arena_strdup(arena, text);
        entry->target_mode = status.st_mode;
    }
    return true;
}

bool entry_read(struct arena *arena, const char *path, struct file_entry *entry, struct error *err)
{
    struct stat status;

    if (lstat(path, &status) < 0) {
        errno = errno == ENOTDIR ? ENOENT : errno;
        return fail_errno(err, "stat %s", path);
    }
    *entry = (struct file_entry){
        .path = path,
        .mode = status.st_mode,
        .size = (uint64_t)status.st_size,
        .modified_seconds = status.st_mtim.tv_sec,
        .modified_nanoseconds = (uint32_t)status.st_mtim.tv_nsec,
        .owner = name_for(arena, &users, status.st_uid),
        .group = name_for(arena, &groups, status.st_gid),
        .metadata = metadata_read(arena, path),
    };
    return !S_ISLNK(status.st_mode) || read_link(arena, entry, err);
}

bool line_print(const struct schema *schema, const void *value, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct bytes line = schema_format(&arena, schema, value);

    return output_write(STDOUT_FILENO, line.data, line.length) || fail_errno(err, "answer");
}

bool entry_print(const char *path, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct file_entry entry;

    return entry_read(&arena, path, &entry, err) && line_print(&file_entry_schema, &entry, err);
}

bool operate_stat(const struct operation *operation, struct error *err)
{
    return entry_print(operation->path, err);
}

/* What is deleted during the listing is left out of it. */
static bool list_below(const char *directory, uint64_t depth, struct error *err)
{
    OWNED_ARENA arena = {0};
    string_list names;

    if (!directory_list(&arena, AT_FDCWD, directory, LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names) {
        OWNED_ARENA for_entry = {0};
        struct file_entry entry;
        const bool listed = entry_read(&for_entry, path_resolve(&for_entry, directory, *name), &entry, err) &&
                            line_print(&file_entry_schema, &entry, err) &&
                            (depth == 1 || !S_ISDIR(entry.mode) || list_below(entry.path, depth - 1, err));

        if (!listed && err->code != ENOENT)
            return false;
    }
    return true;
}

bool operate_list(const struct operation *operation, struct error *err)
{
    uint64_t depth = 0;

    if (!number_parse_u64(operation->operand, &depth) || depth == 0)
        return fail_as(err, EINVAL, "the depth must be at least 1");
    return list_below(operation->path, depth, err);
}
