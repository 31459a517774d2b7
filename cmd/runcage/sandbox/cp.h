/* What the two directions of `runcage sandbox cp` share. Every file is an operation of its own, so that the
 * warden logs its hash. Several are under way at once, and are finished in the order of their start. */
#pragma once

#include "cmd/runcage/sandbox/client.h"
#include "libcontainer-c/protocol/operation.h"

enum { COPY_WINDOW = 8 };

struct copy;

/* Reads an operation's answer to its end. `subject` is what copy_start was given. */
typedef bool copy_finisher(struct copy *copy, int connection, const void *subject, struct error *err);

struct copy {
    const struct call *call;
    const char *id;
    const char *user; /* NULL for root */
    const char *source, *destination;

    struct started_operation {
        int connection;
        copy_finisher *finish;
        const void *subject;
    } window[COPY_WINDOW];
    size_t started, finished;
    size_t failures;  /* how many files have been reported as not copied */
    bool is_hopeless; /* the last failure would be that of every other file too */
    struct session_message *message;
};

/* cp_window.c. A failure of one file is reported and counted, and the copy goes on, as cp's does. So these
 * fail only when it cannot. */

void copy_report(struct copy *copy, const struct error *why);

/* Returns the operation's connection, which stays the copy's, or -1. */
int copy_start(struct copy *copy, string_list words, copy_finisher *finish, const void *subject,
               struct error *err);

/* Closes the connection that copy_start returned last, so that its operation does not complete. */
void copy_abandon_last(struct copy *copy);

MUST_CHECK bool copy_finish_all(struct copy *copy, struct error *err);
void copy_close(struct copy *copy);

/* Yields the next of an operation's output, and an empty piece once it has ended well. */
MUST_CHECK bool copy_receive(struct copy *copy, int connection, struct bytes *piece, struct error *err);

/* Runs one operation to its end. `err->code` is its errno. */
MUST_CHECK bool copy_call(struct copy *copy, string_list words, struct bytes *answer, struct error *err);

/* What a path in the sandbox is. `entry->path` and `entry->mode` are those of a symlink's target. */
MUST_CHECK bool copy_stat(struct copy *copy, const char *path, struct file_entry *entry, struct error *err);

/* The name under which the source goes into a directory, or NULL if it stands for its contents, as "dir/."
 * does. */
const char *copy_source_name(const struct copy *copy);

/* cp_in.c and cp_out.c */
MUST_CHECK bool copy_in(struct copy *copy, struct error *err);
MUST_CHECK bool copy_out(struct copy *copy, struct error *err);
