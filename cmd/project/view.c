/* A baseline never changes, so the kernel may cache every answer for good, and nothing is held between two
 * requests: an inode's number is its entry's place in the baseline, and no file is ever open. */
#include "cmd/project/view.h"

#include "base/text.h"

#define FUSE_USE_VERSION 35
#include <errno.h>
#include <fuse3/fuse_lowlevel.h>

enum { CACHE_SECONDS = 1000000000, BLOCK_BYTES = 4096, SECTOR_BYTES = 512, DOT_ENTRIES = 2 };

static const struct view *view_of(fuse_req_t request)
{
    return fuse_req_userdata(request);
}

/* The kernel names only inodes that it was given. */
static const struct baseline_entry *entry_of(fuse_req_t request, fuse_ino_t inode)
{
    return &view_of(request)->baseline.entries[inode - FUSE_ROOT_ID];
}

/* The inode number 0 tells the kernel that there is no such file. */
static struct fuse_entry_param describe(const struct view *view, const struct baseline_entry *entry)
{
    struct fuse_entry_param found = {.attr_timeout = CACHE_SECONDS, .entry_timeout = CACHE_SECONDS};

    if (!entry || (entry->flags & BASELINE_HIDDEN))
        return found;

    const struct timespec modified = {entry->modified_seconds, entry->modified_nanoseconds};
    found.ino = (fuse_ino_t)(entry - view->baseline.entries) + FUSE_ROOT_ID;
    found.attr = (struct stat){
        .st_ino = found.ino,
        .st_mode = entry->mode,
        .st_nlink = 1,
        .st_uid = view->owner.uid,
        .st_gid = view->owner.gid,
        .st_size = (off_t)baseline_size(entry),
        .st_blksize = BLOCK_BYTES,
        .st_blocks = (blkcnt_t)((baseline_size(entry) + SECTOR_BYTES - 1) / SECTOR_BYTES),
        .st_atim = modified,
        .st_mtim = modified,
        .st_ctim = {entry->changed_seconds, entry->changed_nanoseconds},
    };
    return found;
}

static void on_init(void *view, struct fuse_conn_info *connection)
{
    (void)view;
    connection->want = connection->capable & (FUSE_CAP_ASYNC_READ | FUSE_CAP_READDIRPLUS |
                                              FUSE_CAP_CACHE_SYMLINKS | FUSE_CAP_PARALLEL_DIROPS);
}

static void on_lookup(fuse_req_t request, fuse_ino_t directory, const char *name)
{
    const struct view *view = view_of(request);
    const struct fuse_entry_param found =
        describe(view, baseline_child(&view->baseline, entry_of(request, directory), name));

    fuse_reply_entry(request, &found);
}

static void on_getattr(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    const struct fuse_entry_param found = describe(view_of(request), entry_of(request, inode));

    (void)file;
    fuse_reply_attr(request, &found.attr, CACHE_SECONDS);
}

static void on_readlink(fuse_req_t request, fuse_ino_t inode)
{
    const char *target = baseline_content(&view_of(request)->baseline, entry_of(request, inode)).data;

    if (target)
        fuse_reply_readlink(request, target);
    else
        fuse_reply_err(request, EIO);
}

/* After this answer the kernel opens files by itself, and keeps their pages from one open to the next. */
static void on_open(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    (void)inode;
    (void)file;
    fuse_reply_err(request, ENOSYS);
}

static void on_read(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    OWNED_ARENA arena = {0};
    const struct view *view = view_of(request);
    char *buffer = arena_alloc(&arena, size, 1);
    const ssize_t length = baseline_read(&view->baseline, &view->sources, entry_of(request, inode), buffer,
                                         size, (uint64_t)offset);

    (void)file;
    if (length < 0)
        fuse_reply_err(request, errno);
    else
        fuse_reply_buf(request, buffer, (size_t)length);
}

/* A listing has "." and ".." at the positions 0 and 1, and then the children. */
static void on_readdirplus(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset,
                           struct fuse_file_info *file)
{
    OWNED_ARENA arena = {0};
    const struct baseline *baseline = &view_of(request)->baseline;
    const struct baseline_entry *directory = entry_of(request, inode);
    const off_t end = (off_t)baseline_count_children(baseline, directory) + DOT_ENTRIES;
    char *buffer = arena_alloc(&arena, size, 1);
    size_t used = 0;

    (void)file;
    for (off_t at = offset; at >= 0 && at < end; at++) {
        const struct baseline_entry *entry =
            at == 0   ? directory
            : at == 1 ? entry_of(request, directory->parent + FUSE_ROOT_ID)
                      : &baseline->entries[directory->first_child + at - DOT_ENTRIES];
        const char *name = at == 0 ? "." : at == 1 ? ".." : baseline_name(baseline, entry);
        const struct fuse_entry_param found = describe(view_of(request), entry);
        const size_t needed = found.ino == 0 ? 0
                                             : fuse_add_direntry_plus(request, buffer + used, size - used,
                                                                      name, &found, at + 1);

        if (needed > size - used)
            break;
        used += needed;
    }
    fuse_reply_buf(request, buffer, used);
}

static const struct fuse_lowlevel_ops operations = {
    .init = on_init,
    .lookup = on_lookup,
    .getattr = on_getattr,
    .readlink = on_readlink,
    .open = on_open,
    .read = on_read,
    .opendir = on_open,
    .readdirplus = on_readdirplus,
};

bool view_serve(struct view *view, int device)
{
    char name[] = PROJECT_SERVER_PROGRAM;
    struct fuse_args args = FUSE_ARGS_INIT(1, ((char *[]){name, NULL}));
    struct fuse_session *session = fuse_session_new(&args, &operations, sizeof operations, view);
    char mounted[32];

    /* libfuse takes this form of path to mean a device that is mounted already. */
    text_format(mounted, sizeof mounted, "/dev/fd/%d", device);
    return session && fuse_session_mount(session, mounted) == 0 && fuse_session_loop(session) == 0;
}
