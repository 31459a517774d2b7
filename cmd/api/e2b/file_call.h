/* A call of E2B's Filesystem service, which an operation answers line by line. As in rpc.h, the call is over
 * when a function here returns false. */
#pragma once

#include "cmd/api/e2b/file_access.h"
#include "cmd/api/e2b/rpc.h"

struct file_call {
    struct rpc rpc;    /* the route sets this, and leaves the rest zero */
    string_list words; /* of the operation */

    struct operation_lines lines;
    struct session_message *message; /* the last one received */
};

#define OWNED_FILE_CALL CLEANUP(file_call_close) struct file_call
void file_call_close(struct file_call *call);

void file_call_add_word(struct file_call *call, const char *word);
MUST_CHECK bool file_call_add_path(struct file_call *call, const char *path);

/* Starts the operation. */
MUST_CHECK bool file_call_ask(struct file_call *call);

/* Decodes the next line into `out`, or sets `*has_ended` if the warden has ended its answer well. */
MUST_CHECK bool file_call_next(struct file_call *call, struct arena *arena, const struct schema *schema,
                               void *out, bool *has_ended);

/* watches.c */
void watch_directory(struct request *request);
void watcher_create(struct request *request);
void watcher_get_events(struct request *request);
void watcher_remove(struct request *request);
