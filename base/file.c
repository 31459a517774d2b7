/* Reads, writes, lists and removes whole files and directories. */
#include "base/file.h"

#include "base/fd.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool too_large(const char *name, size_t most, struct error *err)
{
    fail(err, "%s is larger than %s", name, quantity_format(most, UNIT_BYTES).text);
    err->code = EFBIG;
    return false;
}

bool file_read_fd(struct arena *arena, int fd, const char *name, size_t most, struct bytes *out,
                  struct error *err)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return fail_errno(err, "stat %s", name);
    if ((uint64_t)status.st_size > most)
        return too_large(name, most, err);

    /* Pipes and the files of procfs report a size of 0, so the buffer must be able to grow. */
    size_t capacity = status.st_size > 0 ? (size_t)status.st_size + 1 : 4096;
    *out = (struct bytes){.data = arena_alloc(arena, capacity, 1)};
    for (;;) {
        out->data = arena_grow(arena, out->data, out->length, &capacity, 1);

        const ssize_t got = TEMP_FAILURE_RETRY(read(fd, out->data + out->length, capacity - out->length));
        if (got < 0)
            return fail_errno(err, "read %s", name);
        if (got == 0)
            return true;
        out->length += (size_t)got;
        if (out->length > most)
            return too_large(name, most, err);
    }
}

bool file_read(struct arena *arena, int directory, const char *path, size_t most, struct bytes *out,
               struct error *err)
{
    OWNED_FD fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return fail_errno(err, "open %s", path);
    return file_read_fd(arena, fd, path, most, out, err);
}

bool file_set(int directory, const char *path, const char *value, struct error *err)
{
    OWNED_FD fd = openat(directory, path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);

    return (fd >= 0 && TEMP_FAILURE_RETRY(write(fd, value, strlen(value))) >= 0) ||
           fail_errno(err, "write \"%s\" to %s", value, path);
}

bool file_replace(int directory, const char *path, const void *data, size_t length, unsigned mode,
                  struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *draft =
        arena_format(&arena, "%s/.%s.%d", path_parent(&arena, path), path_leaf(path), getpid());

    (void)unlinkat(directory, draft, 0);

    OWNED_FD fd = openat(directory, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd >= 0 && fd_write_all(fd, data, length) && renameat(directory, draft, directory, path) == 0)
        return true;
    fail_errno(err, "write %s", path);
    (void)unlinkat(directory, draft, 0);
    return false;
}

bool directory_make(const char *path, unsigned mode, struct error *err)
{
    OWNED_ARENA arena = {0};

    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return true;
    if (errno != ENOENT || !strchr(path, '/'))
        return fail_errno(err, "create %s", path);
    if (!directory_make(path_parent(&arena, path), 0755, err))
        return false;
    return mkdir(path, mode) == 0 || errno == EEXIST || fail_errno(err, "create %s", path);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

bool directory_remove(const char *path, struct error *err)
{
    return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0 || errno == ENOENT ||
           fail_errno(err, "remove %s", path);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_directory(DIR *listing, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

bool directory_list(struct arena *arena, int directory, const char *path, enum listing which,
                    string_list *names, struct error *err)
{
    OWNED_FD fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    if (!listing)
        return fail_errno(err, "list %s", path);
    fd_take(&fd);
    *names = (string_list){0};
    for (const struct dirent *entry; errno = 0, (entry = readdir(listing));) {
        const bool dots = text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..");

        if (!dots && (which == LIST_ALL || is_directory(listing, entry)))
            LIST_PUSH(arena, *names, arena_strdup(arena, entry->d_name));
    }
    const bool complete = errno == 0 || fail_errno(err, "list %s", path);
    closedir(listing);
    if (names->count > 1)
        qsort(names->items, names->count, sizeof *names->items, compare_names);
    return complete;
}

int file_in_memory(const char *name, struct bytes content, struct error *err)
{
    OWNED_FD fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (fd >= 0 && fd_write_all(fd, content.data, content.length) && lseek(fd, 0, SEEK_SET) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) == 0)
        return fd_take(&fd);
    return fail_fd_errno(err, "keep the %s in memory", name);
}
