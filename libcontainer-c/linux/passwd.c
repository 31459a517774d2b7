/* Splits the lines of passwd and group files, and looks up a user's home directory. */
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

const char *passwd_home(struct arena *arena, int root, const char *path, uint32_t uid)
{
    OWNED_ARENA scratch = {0};
    struct error err;
    struct bytes text;
    OWNED_FD fd = rootfs_read_regular(root, path, &err);

    if (fd < 0 || !file_read_fd(&scratch, fd, path, MAX_PASSWD_BYTES, &text, &err))
        return NULL;
    for (struct passwd_line line; passwd_next(&text.data, &line);) {
        const char *found = line.fields[FIELD_HOME];

        if (found && line.id == uid)
            return *found && strlen(found) < PATH_MAX ? arena_strdup(arena, found) : NULL;
    }
    return NULL;
}
