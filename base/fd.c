/* Descriptor ownership, and closing the descriptors that a child must not inherit. */
#include "base/fd.h"

#include "base/number.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

void fd_close(int *fd)
{
    const int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_take(int *fd)
{
    const int taken = *fd;

    *fd = -1;
    return taken;
}

bool fd_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        const ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));

        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

bool fd_lock(int fd, int operation)
{
    return TEMP_FAILURE_RETRY(flock(fd, operation)) == 0;
}

bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

struct fd_link fd_link(int fd)
{
    struct fd_link link;

    text_format(link.path, sizeof link.path, "/proc/self/fd/%d", fd);
    return link;
}

char *fd_path(struct arena *arena, int fd)
{
    char path[PATH_MAX];
    const ssize_t length = readlink(fd_link(fd).path, path, sizeof path);

    if (length == (ssize_t)sizeof path) {
        errno = ENAMETOOLONG;
        return NULL;
    }
    return length < 0 ? NULL : arena_strndup(arena, path, (size_t)length);
}

char *fd_real_path(struct arena *arena, const char *path, int flags)
{
    OWNED_FD file = open(path, O_PATH | O_CLOEXEC | flags);

    return file < 0 ? NULL : fd_path(arena, file);
}

/* Closes every descriptor from `first` up, one range at a time, skipping those in `keep`. */
static bool close_gaps(unsigned first, const int *keep, size_t count, struct error *err)
{
    for (;;) {
        unsigned next = INT_MAX; /* gVisor's close_range rejects anything higher */

        for (size_t i = 0; i < count; i++)
            if ((unsigned)keep[i] >= first && (unsigned)keep[i] < next)
                next = (unsigned)keep[i];
        if (next > first && syscall(SYS_close_range, first, next - 1, 0) < 0)
            return fail_errno(err, "close descriptors");
        if (next == INT_MAX)
            return true;
        first = next + 1;
    }
}

bool fd_close_from(int first, int keep, struct error *err)
{
    return close_gaps((unsigned)first, &keep, 1, err);
}

bool fd_close_all_but(const int *keep, size_t count, struct error *err)
{
    return close_gaps(STDERR_FILENO + 1, keep, count, err);
}

bool fd_close_inherited(struct error *err)
{
    DIR *listing = opendir("/proc/self/fd");

    if (!listing)
        return fail_errno(err, "list /proc/self/fd");
    for (const struct dirent *entry; (entry = readdir(listing));) {
        uint64_t fd = 0;

        if (number_parse_u64(entry->d_name, &fd) && fd > STDERR_FILENO && fcntl((int)fd, F_GETFD) == 0)
            close((int)fd);
    }
    closedir(listing);
    return true;
}

/* Zero until the limit has been raised. */
static rlim_t callers_soft_limit;

void fd_limit_raise(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        callers_soft_limit = limit.rlim_cur;
}

bool fd_limit_restore(struct error *err)
{
    struct rlimit limit;

    return callers_soft_limit == 0 ||
           (getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){callers_soft_limit, limit.rlim_max}) == 0) ||
           fail_errno(err, "restore the limit on open files");
}

bool fd_point_at_null(int fd, struct error *err)
{
    const int null = open("/dev/null", O_RDWR | O_NOCTTY);

    if (null < 0)
        return fail_errno(err, "open /dev/null");
    if (null == fd)
        return true;

    OWNED_FD spare = null;
    return dup2(spare, fd) >= 0 || fail_errno(err, "redirect descriptor %d", fd);
}
