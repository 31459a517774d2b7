/* Looks up users and groups by their numbers. */
#include "libcontainer-c/linux/passwd.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/number.h"
#include "libcontainer-c/linux/rootfs.h"

#include <limits.h>
#include <string.h>

bool passwd_next(char **text, struct passwd_line *line)
{
    for (char *rest; (rest = strsep(text, "\n"));) {
        FOR_EACH_IN_ARRAY (field, line->fields)
            *field = strsep(&rest, ":");
        if (line->fields[FIELD_ID] && number_parse_u64(line->fields[FIELD_ID], &line->id))
            return true;
    }
    return false;
}

static const char *find_field(struct arena *arena, int root, const char *path, uint32_t id,
                              enum passwd_field wanted)
{
    OWNED_ARENA scratch = {0};
    struct error err;
    struct bytes text;
    OWNED_FD fd = rootfs_read_regular(root, path, &err);

    if (fd < 0 || !file_read_fd(&scratch, fd, path, MAX_PASSWD_BYTES, &text, &err))
        return NULL;
    for (struct passwd_line line; passwd_next(&text.data, &line);) {
        const char *found = line.fields[wanted];

        if (found && line.id == id)
            return *found && strlen(found) < PATH_MAX ? arena_strdup(arena, found) : NULL;
    }
    return NULL;
}

const char *passwd_home(struct arena *arena, int root, const char *path, uint32_t uid)
{
    return find_field(arena, root, path, uid, FIELD_HOME);
}

const char *passwd_name(struct arena *arena, int root, const char *path, uint32_t id)
{
    return find_field(arena, root, path, id, FIELD_NAME);
}
