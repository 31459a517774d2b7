#include "libcontainer-c/audit/reader.h"

#include "base/fd.h"
#include "libcontainer-c/audit/chain.h"
#include "libcontainer-c/audit/rotation.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { READ_BUFFER_BYTES = 1 << 18 };

static bool read_lines(int *fd, const char *path, off_t size, line_visitor *visit, void *context,
                       struct error *err)
{
    OWNED_ARENA arena = {0};
    FILE *file = fdopen(*fd, "r");
    struct log_line line = {.file = path};
    size_t capacity = 0;
    bool ok = true;

    if (!file)
        return fail_errno(err, "read %s", path);
    fd_take(fd);
    (void)setvbuf(file, arena_alloc(&arena, READ_BUFFER_BYTES, 1), _IOFBF, READ_BUFFER_BYTES);
    for (ssize_t got = 0; ok && size > 0 && (got = getline(&line.text.data, &capacity, file)) > 0;
         size -= got) {
        line.text.length = (size_t)got - (line.text.data[got - 1] == '\n');
        line.text.data[line.text.length] = '\0';
        line.number++;
        ok = visit(context, &line, err);
    }
    if (ok && size > 0 && !feof(file))
        ok = fail_errno(err, "read %s", path);
    free(line.text.data);
    (void)fclose(file);
    return ok;
}

bool log_read(const char *log, line_visitor *visit, void *context, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD current = chain_lock_for_reading(log, err);
    rotated_files older;

    /* The lock keeps a writer from being halfway, or rotating, while the files are counted. */
    if ((current < 0 && err->code != ENOENT) || !rotation_list(&arena, log, &older, err))
        return false;
    if (current < 0 && older.count == 0) {
        errno = ENOENT;
        return fail_errno(err, "audit log %s", log);
    }
    const off_t size = current < 0 ? 0 : lseek(current, 0, SEEK_END);
    if (current >= 0 && (size < 0 || lseek(current, 0, SEEK_SET) < 0 || !fd_lock(current, LOCK_UN)))
        return fail_errno(err, "read %s", log);
    FOR_EACH (file, older) {
        OWNED_FD fd = open(file->path, O_RDONLY | O_CLOEXEC);

        if (fd < 0)
            return fail_errno(err, "open %s", file->path);
        if (!read_lines(&fd, file->path, INT64_MAX, visit, context, err))
            return false;
    }
    return current < 0 || read_lines(&current, log, size, visit, context, err);
}
