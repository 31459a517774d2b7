/* Descriptors and their ownership: a variable declared OWNED_FD is closed when it leaves scope. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <sys/stat.h>

#define OWNED_FD CLEANUP(fd_close) int

/* Closes `*fd` unless it is negative, sets it to -1, and leaves errno alone. */
void fd_close(int *fd);

/* Hands ownership on. */
int fd_take(int *fd);

/* These leave the cause of a failure in errno. */
MUST_CHECK bool fd_write_all(int fd, const void *bytes, size_t length);
MUST_CHECK bool fd_lock(int fd, int operation);

bool same_file(const struct stat *a, const struct stat *b);

/* The name in /proc by which to reopen a descriptor or ask for its path. */
struct fd_link {
    char path[32];
};

struct fd_link fd_link(int fd);

/* Where the kernel says that the descriptor points, or NULL with errno set. */
char *fd_path(struct arena *arena, int fd);

/* The same for what `path` leads to. `flags` is 0, or O_NOFOLLOW to stop at a final symlink. */
char *fd_real_path(struct arena *arena, const char *path, int flags);

/* Really closes every descriptor from `first` on, but for `keep` (-1 for none). */
MUST_CHECK bool fd_close_from(int first, int keep, struct error *err);

/* Really closes every descriptor beyond standard I/O, but for those in `keep`, where -1 may stand. */
MUST_CHECK bool fd_close_all_but(const int *keep, size_t count, struct error *err);

/* Closes what this process inherited beyond standard I/O; its own descriptors are all close-on-exec. */
MUST_CHECK bool fd_close_inherited(struct error *err);

/* Lifts the soft limit on open files to the hard one. If that fails, so will the opening of one too many. */
void fd_limit_raise(void);

/* Puts back what fd_limit_raise found, for a process that is about to run someone else's program. */
MUST_CHECK bool fd_limit_restore(struct error *err);

/* Points a standard descriptor at /dev/null. */
MUST_CHECK bool fd_point_at_null(int fd, struct error *err);
