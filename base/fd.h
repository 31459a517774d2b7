/* Descriptors and their ownership: a variable declared OWNED_FD is closed when it leaves scope. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <sys/stat.h>

#define OWNED_FD CLEANUP(fd_close) int

/* Closes `*fd` unless it is negative, sets it to -1, and leaves errno alone. */
void fd_close(int *fd);

/* Returns `*fd` and sets it to -1, so that an OWNED_FD variable no longer closes the descriptor. */
int fd_take(int *fd);

/* fd_write_all and fd_lock set errno on failure. */
MUST_CHECK bool fd_write_all(int fd, const void *bytes, size_t length);
MUST_CHECK bool fd_lock(int fd, int operation);

bool same_file(const struct stat *a, const struct stat *b);

/* The path /proc/self/fd/N, through which a descriptor can be reopened. */
struct fd_link {
    char path[32];
};

struct fd_link fd_link(int fd);

/* Returns the path of the descriptor's file, as the kernel reports it, or NULL with errno set. */
char *fd_path(struct arena *arena, int fd);

/* Like fd_path, for the file that `path` resolves to. `flags` is 0, or O_NOFOLLOW to stop at a final
 * symlink. */
char *fd_real_path(struct arena *arena, const char *path, int flags);

/* Closes every descriptor from `first` up, except `keep` (-1 for none). They are closed now, and not merely
 * marked close-on-exec. */
MUST_CHECK bool fd_close_from(int first, int keep, struct error *err);

/* Closes every descriptor above stderr, except those in `keep`. Entries of -1 are ignored. */
MUST_CHECK bool fd_close_all_but(const int *keep, size_t count, struct error *err);

/* Closes the descriptors above stderr that this process inherited. It tells them from its own by the
 * close-on-exec flag, which runcage sets on everything that it opens. */
MUST_CHECK bool fd_close_inherited(struct error *err);

/* Raises the soft limit on open files to the hard one. A failure is ignored, and shows later if too many
 * files are opened. */
void fd_limit_raise(void);

/* Undoes fd_limit_raise. Call it before running another program, which should get the caller's original
 * limit. */
MUST_CHECK bool fd_limit_restore(struct error *err);

/* Points a standard descriptor at /dev/null. */
MUST_CHECK bool fd_point_at_null(int fd, struct error *err);
