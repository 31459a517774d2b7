/* Counts the files that have been unlinked, but still take up space because a process holds them. */
#include "libcontainer-c/storage/disk_usage.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/linux/socket_queue.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/kcmp.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { MAX_FDINFO_BYTES = 1 << 20, MAX_SOCKETS_DEEP = 8 };

struct scan {
    struct disk_count *count;
    const struct unlinked_search *search;
    struct disk_usage *usage;
    struct error *err;
    pid_t pid;        /* the process that is being scanned */
    int sockets_deep; /* how many queued sockets led to this descriptor */
};

/* Processes end and descriptors are closed all the time, so ENOENT and ESRCH are normal. Any other failure
 * may hide a file, and makes the count partial. */
static void note_failure(const struct scan *scan, int code)
{
    scan->count->partial |= code != ENOENT && code != ESRCH;
}

static bool is_on_watched_disk(const struct unlinked_search *search, const char *link,
                               const struct statx *file)
{
    struct statfs disk;

    FOR_EACH (device, search->devices)
        if (*device == makedev(file->stx_dev_major, file->stx_dev_minor))
            return true;
    return search->overlay && statfs(link, &disk) == 0 &&
           (disk.f_type == OVERLAYFS_SUPER_MAGIC || disk.f_type == FUSE_SUPER_MAGIC);
}

static void count_link(const struct scan *scan, const char *link);

static void count_queued(const void *context, int fd)
{
    struct scan own = *(const struct scan *)context;

    own.pid = getpid();
    own.sockets_deep++;
    count_link(&own, fd_link(fd).path);
}

/* A file can be held by a descriptor that is queued on a Unix socket. The kernel says how many are queued,
 * and if fewer than that can be examined, the count is partial. */
static void count_socket(const struct scan *scan, const char *link)
{
    static const char key[] = "\nscm_fds: ";
    OWNED_ARENA arena = {0};
    const char *leaf = strrchr(link, '/');
    const char *path = arena_format(&arena, "%.*sinfo%s", (int)(leaf - link), link, leaf);
    uint64_t queued = 0;
    uint64_t number = 0;
    struct statx socket;
    struct bytes info;
    struct error err;

    if (!file_read(&arena, AT_FDCWD, path, MAX_FDINFO_BYTES, &info, &err)) {
        note_failure(scan, err.code);
        return;
    }

    const char *line = strstr(info.data, key);
    const char *figure = line ? line + strlen(key) : "0";
    if (!number_parse_u64(arena_strndup(&arena, figure, strcspn(figure, "\n")), &queued) || queued == 0 ||
        (statx(AT_FDCWD, link, 0, STATX_INO, &socket) == 0 && !disk_count_is_new(scan->count, &socket)))
        return;

    const bool may_peek =
        scan->count->frozen && scan->sockets_deep < MAX_SOCKETS_DEEP && number_parse_u64(leaf + 1, &number);
    OWNED_FD owner = may_peek ? pidfd_for(scan->pid) : -1;
    OWNED_FD copy = owner < 0 ? -1 : pidfd_copy_descriptor(owner, (int)number);
    if (copy < 0 || socket_queue_peek(copy, count_queued, scan) < queued)
        scan->count->partial = true;
}

static bool is_shared_memory(const char *name)
{
    return text_starts_with(name, "/dev/") || text_starts_with(name, "/memfd:") ||
           text_starts_with(name, "/SYSV");
}

/* `link` is one of the links in /proc that lead to an open file. */
static void count_link(const struct scan *scan, const char *link)
{
    char name[PATH_MAX + 1] = "";
    const bool named = readlink(link, name, PATH_MAX) > 0;
    struct statx file;

    if (text_starts_with(name, "socket:") && scan->search->own_sockets)
        count_socket(scan, link);
    if (named && !strstr(name, " (deleted)"))
        return;
    if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_NLINK | STATX_INO | STATX_BLOCKS, &file) < 0) {
        /* Only the host's root may follow a link in map_files. Shared memory is on no disk, so failing to
         * examine it hides nothing. */
        if (!is_shared_memory(name))
            note_failure(scan, errno);
    } else if (file.stx_nlink == 0 && is_on_watched_disk(scan->search, link, &file) &&
               disk_count_is_new(scan->count, &file)) {
        scan->usage->of[DISK_BYTES] += (int64_t)file.stx_blocks * S_BLKSIZE;
        scan->usage->of[DISK_FILES]++;
    }
}

static string_list list_directory(struct arena *arena, const struct scan *scan, const char *path)
{
    string_list names = {0};
    struct error err;

    if (!directory_list(arena, AT_FDCWD, path, LIST_ALL, &names, &err))
        note_failure(scan, err.code);
    return names;
}

static bool count_links(const struct scan *scan, pid_t thread, const char *kind)
{
    OWNED_ARENA arena = {0};
    const char *directory = arena_format(&arena, "/proc/%d/%s", thread, kind);
    const string_list names = list_directory(&arena, scan, directory);

    FOR_EACH (name, names) {
        if (!disk_count_goes_on(scan->count, scan->err))
            return false;
        count_link(scan, arena_format(&arena, "%s/%s", directory, *name));
    }
    return true;
}

static bool threads_share(pid_t a, pid_t b, enum kcmp_type what)
{
    return a != 0 && syscall(SYS_kcmp, a, b, what, 0, 0) == 0;
}

/* Every thread is examined, because a thread can have a descriptor table of its own, and because /proc shows
 * nothing for the main thread once that has exited. */
static bool count_process(const struct scan *scan, pid_t pid)
{
    OWNED_ARENA arena = {0};
    const string_list threads = list_directory(&arena, scan, arena_format(&arena, "/proc/%d/task", pid));
    pid_t previous = 0;
    uint64_t number = 0;

    FOR_EACH (name, threads) {
        const pid_t thread = number_parse_u64(*name, &number) ? (pid_t)number : pid;

        if (!threads_share(previous, thread, KCMP_FILES) && !count_links(scan, thread, "fd"))
            return false;
        if (!threads_share(previous, thread, KCMP_VM)) {
            count_link(scan, arena_format(&arena, "/proc/%d/exe", thread));
            if (!count_links(scan, thread, "map_files"))
                return false;
        }
        previous = thread;
    }
    return true;
}

bool disk_count_unlinked(struct disk_count *count, const struct unlinked_search *search,
                         struct disk_usage *usage, struct error *err)
{
    OWNED_ARENA arena = {0};
    pid_list members;

    if (!cgroup_members(&arena, search->cgroup, &members, err))
        return false;
    FOR_EACH (member, members)
        if (!count_process(&(struct scan){count, search, usage, err, *member, 0}, *member))
            return false;
    return true;
}
