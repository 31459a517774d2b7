/* Looks up a user's home directory in a passwd file. */
#include "libcontainer-c/linux/passwd.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/number.h"
#include "libcontainer-c/linux/rootfs.h"

#include <limits.h>
#include <string.h>

enum { MAX_PASSWD_BYTES = 4 << 20 };
enum { FIELD_UID = 2, FIELD_HOME = 5, FIELDS_NEEDED };

const char *passwd_home(struct arena *arena, int root, const char *path, uint32_t uid)
{
    OWNED_ARENA scratch = {0};
    struct error err;
    struct bytes text;
    OWNED_FD fd = rootfs_read_regular(root, path, &err);

    if (fd < 0 || !file_read_fd(&scratch, fd, path, MAX_PASSWD_BYTES, &text, &err))
        return NULL;
    for (char *line; (line = strsep(&text.data, "\n"));) {
        const char *fields[FIELDS_NEEDED];
        uint64_t found = 0;

        for (size_t i = 0; i < FIELDS_NEEDED; i++)
            fields[i] = strsep(&line, ":");
        if (fields[FIELD_HOME] && number_parse_u64(fields[FIELD_UID], &found) && found == uid)
            return *fields[FIELD_HOME] && strlen(fields[FIELD_HOME]) < PATH_MAX
                       ? arena_strdup(arena, fields[FIELD_HOME])
                       : NULL;
    }
    return NULL;
}
