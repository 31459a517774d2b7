/* Takes a consistent snapshot of the log's files, and reads them line by line. */
#include "libcontainer-c/audit/reader.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/audit/chain.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

enum { MIN_BUFFER_BYTES = 1 << 12, MAX_BUFFER_BYTES = 1 << 18 };

bool log_read_part(int fd, const char *path, uint64_t from, uint64_t to, line_visitor *visit, void *context,
                   struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    FILE *file = copy < 0 || lseek(copy, (off_t)from, SEEK_SET) < 0 ? NULL : fdopen(copy, "r");
    const size_t buffer_bytes = MIN(MAX(to - from, MIN_BUFFER_BYTES), MAX_BUFFER_BYTES);
    struct log_line line = {.file = path, .offset = from};
    size_t capacity = 0;
    bool ok = true;

    if (!file)
        return fail_errno(err, "read %s", path);
    fd_take(&copy);
    (void)setvbuf(file, arena_alloc(&arena, buffer_bytes, 1), _IOFBF, buffer_bytes);
    for (ssize_t got = 0; ok && line.offset < to && (got = getline(&line.text.data, &capacity, file)) > 0;
         line.offset += (uint64_t)got) {
        line.text.length = (size_t)got - (line.text.data[got - 1] == '\n');
        line.text.data[line.text.length] = '\0';
        line.number++;
        ok = visit(context, &line, err);
    }
    if (ok && line.offset < to && !feof(file))
        ok = fail_errno(err, "read %s", path);
    free(line.text.data);
    (void)fclose(file);
    return ok;
}

bool log_snapshot_take(struct arena *arena, const char *log, struct log_snapshot *snapshot, struct error *err)
{
    *snapshot = (struct log_snapshot){.path = log, .current = chain_lock_for_reading(log, err)};

    /* While the files are listed and measured, the lock keeps writers from appending or rotating. It is
     * released before the long work of reading. */
    if ((snapshot->current < 0 && err->code != ENOENT) || !rotation_list(arena, log, &snapshot->older, err))
        return false;
    if (snapshot->current < 0) {
        errno = ENOENT;
        return snapshot->older.count > 0 || fail_errno(err, "audit log %s", log);
    }

    const off_t size = lseek(snapshot->current, 0, SEEK_END);
    snapshot->size = (uint64_t)size;
    return (size >= 0 && fd_lock(snapshot->current, LOCK_UN)) || fail_errno(err, "read %s", log);
}

void log_snapshot_close(struct log_snapshot *snapshot)
{
    fd_close(&snapshot->current);
}

int log_snapshot_open(const struct log_snapshot *snapshot, const char *path, struct error *err)
{
    const int fd = text_equal(path, snapshot->path) ? fcntl(snapshot->current, F_DUPFD_CLOEXEC, 0)
                                                    : open(path, O_RDONLY | O_CLOEXEC);

    return fd >= 0 ? fd : fail_fd_errno(err, "open %s", path);
}

bool log_read(const char *log, line_visitor *visit, void *context, struct error *err)
{
    OWNED_ARENA arena = {0};
    CLEANUP(log_snapshot_close) struct log_snapshot snapshot = {.current = -1};

    if (!log_snapshot_take(&arena, log, &snapshot, err))
        return false;
    FOR_EACH (file, snapshot.older) {
        OWNED_FD fd = log_snapshot_open(&snapshot, file->path, err);

        if (fd < 0 || !log_read_part(fd, file->path, 0, UINT64_MAX, visit, context, err))
            return false;
    }
    return snapshot.current < 0 ||
           log_read_part(snapshot.current, log, 0, snapshot.size, visit, context, err);
}
