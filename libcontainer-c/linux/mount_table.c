/* Parses /proc/self/mountinfo with libmount. */
#include "libcontainer-c/linux/mount_table.h"

#include "base/file.h"
#include "base/path.h"
#include "libcontainer-c/linux/lazy_library.h"

#include <fcntl.h>
#include <libmount/libmount.h>
#include <stdio.h>
#include <string.h>

#define MOUNTINFO "/proc/self/mountinfo"

/* clang-format off */
#define FUNCTIONS(X)                                                                              \
    X(mnt_new_table) X(mnt_table_parse_stream) X(mnt_unref_table) X(mnt_new_iter) X(mnt_free_iter) \
    X(mnt_table_next_fs) X(mnt_fs_get_id) X(mnt_fs_get_parent_id) X(mnt_fs_get_devno)             \
    X(mnt_fs_get_root) X(mnt_fs_get_target) X(mnt_fs_get_fstype) X(mnt_fs_get_option)
/* clang-format on */

LAZY_LIBRARY(libmount, "libmount.so.1")

static const char *copy_option(struct arena *arena, const struct libmount *lib, struct libmnt_fs *fs,
                               const char *name)
{
    char *value = NULL;
    size_t length = 0;

    return lib->mnt_fs_get_option(fs, name, &value, &length) == 0 && value
               ? arena_strndup(arena, value, length)
               : NULL;
}

static struct mount_entry copy_entry(struct arena *arena, const struct libmount *lib, struct libmnt_fs *fs)
{
    return (struct mount_entry){
        .upper = copy_option(arena, lib, fs, "upperdir"),
        .work = copy_option(arena, lib, fs, "workdir"),
        .id = (uint64_t)lib->mnt_fs_get_id(fs),
        .parent_id = (uint64_t)lib->mnt_fs_get_parent_id(fs),
        .device = lib->mnt_fs_get_devno(fs),
        .root = path_clean(arena, lib->mnt_fs_get_root(fs)),
        .point = arena_strdup(arena, lib->mnt_fs_get_target(fs)),
        .type = arena_strdup(arena, lib->mnt_fs_get_fstype(fs)),
    };
}

static void parse(struct arena *arena, const struct libmount *lib, FILE *stream, mount_table *table)
{
    struct libmnt_table *parsed = lib->mnt_new_table();
    struct libmnt_iter *iterator = lib->mnt_new_iter(MNT_ITER_FORWARD);
    struct libmnt_fs *fs = NULL;

    if (parsed && iterator && lib->mnt_table_parse_stream(parsed, stream, MOUNTINFO) == 0)
        while (lib->mnt_table_next_fs(parsed, iterator, &fs) == 0 && lib->mnt_fs_get_root(fs) &&
               lib->mnt_fs_get_target(fs) && lib->mnt_fs_get_fstype(fs))
            LIST_PUSH(arena, *table, copy_entry(arena, lib, fs));
    lib->mnt_free_iter(iterator);
    lib->mnt_unref_table(parsed);
}

/* libmount silently skips a line that it cannot parse or has no memory for. A mount missing from the table
 * would escape admission's checks, so the entries are compared with the number of lines. */
bool mount_table_read(struct arena *arena, mount_table *table, struct error *err)
{
    OWNED_ARENA scratch = {0};
    struct libmount lib;
    struct bytes text;
    size_t lines = 0;

    if (!libmount_load(&lib, err) || !file_read(&scratch, AT_FDCWD, MOUNTINFO, SIZE_MAX / 4, &text, err))
        return false;
    for (const char *end = text.data; (end = strchr(end, '\n')); end++)
        lines++;

    FILE *stream = fmemopen(text.data, text.length, "r");
    if (!stream)
        return fail_errno(err, "read " MOUNTINFO);
    *table = (mount_table){0};
    parse(arena, &lib, stream, table);
    (void)fclose(stream);
    return table->count == lines ||
           fail(err, "only %zu of the %zu mounts in " MOUNTINFO " could be read", table->count, lines);
}

bool may_have_mounts_beneath(const char *path)
{
    OWNED_ARENA arena = {0};
    struct bytes table;
    struct error err;

    /* mountinfo escapes these characters, so a plain search would miss a path that has one. */
    if (strpbrk(path, " \t\n\\#") || !file_read(&arena, AT_FDCWD, MOUNTINFO, SIZE_MAX / 4, &table, &err))
        return true;
    return strstr(table.data, arena_format(&arena, " %s/", path)) != NULL;
}

const struct mount_entry *mount_table_find(mount_table table, uint64_t id)
{
    FOR_EACH (entry, table)
        if (entry->id == id)
            return entry;
    return NULL;
}

string_list mount_table_names(struct arena *arena, mount_table table, const struct mount_entry *mount,
                              const char *path)
{
    const char *rest = mount ? path_within(path, mount->point) : NULL;
    string_list names = {0};

    LIST_PUSH(arena, names, path);
    if (!rest)
        return names;

    const char *inner = path_clean(arena, arena_format(arena, "%s%s", mount->root, rest));
    FOR_EACH (other, table) {
        const char *below =
            other != mount && other->device == mount->device ? path_within(inner, other->root) : NULL;
        const char *name = below ? path_clean(arena, arena_format(arena, "%s%s", other->point, below)) : NULL;

        if (name && !strings_contain(names, name))
            LIST_PUSH(arena, names, name);
    }
    return names;
}
