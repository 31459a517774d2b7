/* Looks up users and groups by their numbers. */
#include "libcontainer-c/linux/passwd.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/number.h"
#include "libcontainer-c/linux/rootfs.h"

#include <limits.h>
#include <string.h>

enum { MAX_PASSWD_BYTES = 4 << 20 };
enum field { FIELD_NAME = 0, FIELD_ID = 2, FIELD_HOME = 5, FIELDS_NEEDED };

static const char *find_field(struct arena *arena, int root, const char *path, uint32_t id, enum field wanted)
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
        if (fields[FIELD_ID] && fields[wanted] && number_parse_u64(fields[FIELD_ID], &found) && found == id)
            return *fields[wanted] && strlen(fields[wanted]) < PATH_MAX ? arena_strdup(arena, fields[wanted])
                                                                        : NULL;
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
