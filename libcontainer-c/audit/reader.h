/* Reads the audit log from its oldest file to its newest, a line at a time, in constant memory. */
#pragma once

#include "base/file.h"
#include "libcontainer-c/audit/rotation.h"

struct log_line {
    struct bytes text; /* without its newline; valid only during the visit */
    const char *file;
    uint64_t number; /* the line number, counted from where the reading began */
    uint64_t offset; /* within the file */
};

typedef bool line_visitor(void *context, const struct log_line *line, struct error *err);

/* Visits every line of the log as it was when the call began. If there is no log, the error's code is
 * ENOENT. */
MUST_CHECK bool log_read(const char *log, line_visitor *visit, void *context, struct error *err);

/* The log's files as they were at one moment, for a reader that wants only parts of them. */
struct log_snapshot {
    const char *path;
    rotated_files older;
    int current;   /* the current file, or -1; held open because it may be rotated at any time */
    uint64_t size; /* the current file's size when the snapshot was taken */
};

/* Where there is no log, the error's code is ENOENT. */
MUST_CHECK bool log_snapshot_take(struct arena *arena, const char *log, struct log_snapshot *snapshot,
                                  struct error *err);
void log_snapshot_close(struct log_snapshot *snapshot);

/* Opens the file that had this path when the snapshot was taken. Returns -1 on failure. */
int log_snapshot_open(const struct log_snapshot *snapshot, const char *path, struct error *err);

/* Visits the lines that begin at `from` or later, and before `to`. */
MUST_CHECK bool log_read_part(int fd, const char *path, uint64_t from, uint64_t to, line_visitor *visit,
                              void *context, struct error *err);
