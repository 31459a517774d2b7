/* What the operations of protocol/operation.h share. Each fails with an errno in `err->code`. They run inside
 * the sandbox and with no more than its root's rights, so they need not guard against its symlinks. */
#pragma once

#include "cmd/agent/operation_main.h"
#include "libcontainer-c/protocol/operation.h"

#include <sys/stat.h>

struct operation {
    struct arena *arena;
    const struct operation_user *user;
    const char *path;    /* the first operand, absolute and clean; as it was given if it is no path */
    const char *operand; /* the second operand, if it has one */

    struct maybe mode;
    struct timespec modified; /* UTIME_OMIT unless it was given */
    pair_list metadata;
    bool existing, recursive, entries, network, announce, half_close;
};

/* Like fail, for a failure that no system call has reported. */
#define fail_as(err, number, ...) (error_set(err, __VA_ARGS__), (err)->code = (number), error_result())

/* entries.c */
MUST_CHECK bool entry_read(struct arena *arena, const char *path, struct file_entry *entry,
                           struct error *err);
MUST_CHECK bool entry_print(const char *path, struct error *err);
MUST_CHECK bool line_print(const struct schema *schema, const void *value, struct error *err);
MUST_CHECK bool operate_stat(const struct operation *operation, struct error *err);
MUST_CHECK bool operate_list(const struct operation *operation, struct error *err);

/* metadata.c */

/* Its `data` is NULL if the file cannot be read at once, as a FIFO cannot. */
struct bytes small_file_read(struct arena *arena, const char *path, size_t most);

pair_list metadata_read(struct arena *arena, const char *path);

/* Call it after the last change to the file's bytes and time. */
MUST_CHECK bool metadata_replace(const char *path, pair_list metadata, struct error *err);

/* contents.c */
MUST_CHECK bool operate_read(const struct operation *operation, struct error *err);
MUST_CHECK bool operate_write(const struct operation *operation, struct error *err);

/* Copies up to the end of `from`. Sets errno on failure. */
MUST_CHECK bool contents_copy(int from, int to);

/* names.c */
MUST_CHECK bool parents_make(const struct operation *operation, const char *path, struct error *err);
MUST_CHECK bool tree_remove(const char *path, struct error *err);
MUST_CHECK bool operate_mkdir(const struct operation *operation, struct error *err);
MUST_CHECK bool operate_symlink(const struct operation *operation, struct error *err);
MUST_CHECK bool operate_remove(const struct operation *operation, struct error *err);

/* Gives what is at the operation's path its owner, and its mode and time if the operation names them. */
MUST_CHECK bool attributes_apply(const struct operation *operation, struct error *err);

/* move.c, watch.c, connect.c and growth.c */
MUST_CHECK bool operate_move(const struct operation *operation, struct error *err);
MUST_CHECK bool operate_watch(const struct operation *operation, struct error *err);
MUST_CHECK bool operate_connect(const struct operation *operation, struct error *err);
MUST_CHECK bool operate_restrain(const struct operation *operation, struct error *err);
