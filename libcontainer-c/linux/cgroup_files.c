/* Finds, reads and writes a cgroup's control files. */
#include "libcontainer-c/linux/cgroup_files.h"

#include "base/number.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

bool cgroup_is_v2(const struct cgroup *cgroup)
{
    return cgroup->directories.count == 1 && text_is_empty(cgroup->directories.items[0].controllers);
}

static bool has_controller(const char *list, const char *controller)
{
    for (size_t length = 0;; list += length + 1) {
        length = strcspn(list, ",");
        if (length == strlen(controller) && text_starts_with(list, controller))
            return true;
        if (!list[length])
            return false;
    }
}

const struct cgroup_directory *cgroup_directory_of(const struct cgroup *cgroup, const char *controller)
{
    FOR_EACH (directory, cgroup->directories)
        if (cgroup_is_v2(cgroup) || has_controller(directory->controllers, controller))
            return directory;
    return NULL;
}

static const char *locate_file(struct arena *arena, const struct cgroup *cgroup, const char *file,
                               struct error *err)
{
    const char *controller = arena_strndup(arena, file, strcspn(file, "."));
    const struct cgroup_directory *directory = cgroup_directory_of(cgroup, controller);

    if (cgroup->directories.count == 0)
        fail(err, "the container has no cgroup, which %s needs", file);
    else if (!directory)
        fail(err, "the host has no %s cgroup controller, which %s needs", controller, file);
    return directory ? arena_format(arena, "%s/%s", directory->path, file) : NULL;
}

bool cgroup_write(const struct cgroup *cgroup, const char *file, struct error *err, const char *format, ...)
{
    OWNED_ARENA arena = {0};
    const char *path = locate_file(&arena, cgroup, file, err);
    char value[4096];
    va_list arguments;

    va_start(arguments, format);
    const int length = vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= (int)sizeof value)
        return fail(err, "the value for %s is too long", file);

    struct bytes old = {0};
    if (!path || (cgroup->journal && !file_read(cgroup->journal->arena, AT_FDCWD, path, 65536, &old, err)) ||
        !file_set(AT_FDCWD, path, value, err))
        return false;
    if (cgroup->journal)
        LIST_PUSH(cgroup->journal->arena, cgroup->journal->old_values,
                  (struct pair){arena_strdup(cgroup->journal->arena, path), old.data});
    return true;
}

int cgroup_open_to_write(const struct cgroup *cgroup, const char *file, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *path = locate_file(&arena, cgroup, file, err);
    const int fd = path ? open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW) : -1;

    if (path && fd < 0)
        fail_errno(err, "open %s", path);
    return fd;
}

bool cgroup_undo(const struct cgroup *cgroup, struct error *err)
{
    const pair_list old = cgroup->journal->old_values;
    bool undone = true;

    for (size_t i = old.count; i > 0; i--)
        undone &= file_set(AT_FDCWD, old.items[i - 1].key, old.items[i - 1].value, err);
    return undone;
}

bool cgroup_has_file(const struct cgroup *cgroup, const char *file)
{
    OWNED_ARENA arena = {0};
    struct error err;
    const char *path = locate_file(&arena, cgroup, file, &err);

    return path && access(path, F_OK) == 0;
}

bool cgroup_read(struct arena *arena, const struct cgroup *cgroup, const char *file, struct bytes *text,
                 struct error *err)
{
    const char *path = locate_file(arena, cgroup, file, err);

    return path && file_read(arena, AT_FDCWD, path, 1 << 20, text, err);
}

bool cgroup_read_number(const struct cgroup *cgroup, const char *file, const char *key, uint64_t *value,
                        struct error *err)
{
    OWNED_ARENA arena = {0};
    struct bytes text;

    if (!cgroup_read(&arena, cgroup, file, &text, err))
        return false;
    for (char *line; (line = strsep(&text.data, "\n"));)
        if ((!key || text_equal(strsep(&line, " "), key)) && line && number_parse_u64(line, value))
            return true;
    return fail(err, "%s holds no number for %s", file, key ? key : "its value");
}

bool cgroup_write_given(const struct cgroup *cgroup, const char *file, struct maybe number, struct error *err)
{
    return number.value == 0 || cgroup_write(cgroup, file, err, "%" PRId64, number.value);
}

bool cgroup_write_resettable(const struct cgroup *cgroup, const char *file, struct maybe number,
                             struct error *err)
{
    return !number.set || (number.value == 0 && !cgroup_has_file(cgroup, file)) ||
           cgroup_write(cgroup, file, err, "%" PRId64, number.value);
}

bool cgroup_write_limit(const struct cgroup *cgroup, const char *file, struct maybe limit, struct error *err)
{
    return limit.value < 0 ? cgroup_write(cgroup, file, err, "max")
                           : cgroup_write_given(cgroup, file, limit, err);
}

bool cgroup_check_swap_is_moot(struct error *err)
{
    struct sysinfo host;

    if (sysinfo(&host) < 0)
        return fail_errno(err, "sysinfo");
    return host.totalswap == 0 || fail(err, "the swap limit cannot be applied: the host has swap, and its "
                                            "kernel does not account for it (boot with swapaccount=1)");
}
