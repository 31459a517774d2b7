/* The calls of tools that are under way. A client gives up on a request after a minute, so a call can outlast
 * the request that began it: that request is answered with what there is so far, and a later one fetches the
 * rest. */
#pragma once

#include "cmd/api/buffer.h"
#include "cmd/api/mcp/reply.h"

#include <pthread.h>

enum stream { STREAM_OUTPUT, STREAM_ERRORS, STREAMS };

struct call {
    uint32_t number; /* 0 in a free slot */
    struct calls *calls;
    int64_t started_ms;

    /* The request that waits, if any. Only the main thread uses these. */
    struct arena asker_arena;
    struct asker asker; /* its ID is NULL if none waits */
    bool is_first_asker;
    int64_t answer_at_ms, progress_at_ms;

    /* For run_code: the files that its warden writes the output to, or -1, and how much of them is shown. */
    int files[STREAMS];
    size_t shown_bytes[STREAMS];

    /* For a tool of a session, which runs in a thread of its own. */
    struct arena arena; /* the thread's, with its arguments */
    const struct json *arguments;
    void (*work)(struct call *call);
    int stop;         /* an eventfd that asks the thread to stop; -1 without a thread */
    uint32_t sandbox; /* as in struct mcp_request */

    /* What has come since the last answer. Whoever uses these holds `lock`. */
    pthread_mutex_t lock;
    struct reply reply;
    struct buffer streams[STREAMS];
    size_t dropped_bytes;
    bool is_finished;

    _Atomic bool is_cancelled; /* nobody wants its result */
};

struct calls {
    const struct tool_facts *facts;
    int channel; /* to the launcher, which knows each run_code by its index in `slots` */
    int wake;    /* an eventfd that becomes readable when a thread has finished */
    uint32_t count;
    struct call slots[MAX_UNANSWERED];
    uint32_t queue[MAX_UNANSWERED]; /* for each slot, its call's number while that is queued, or 0 */
};

/* Returns NULL if too many are under way. */
struct call *call_begin(struct calls *calls, const struct asker *asker, struct error *err);
void call_start_thread(struct call *call, void (*work)(struct call *call), const struct json *arguments);

/* Threads start in any order, yet cells must reach their contexts in the order of their requests. So the main
 * thread queues a cell, and its own thread waits until all earlier ones have left, or finished. */
void call_join_queue(struct call *call);
void call_await_turn(struct call *call);
void call_leave_queue(struct call *call);

/* Any thread may call these five. */
void call_add_output(struct call *call, enum stream stream, struct bytes bytes);
void call_end_line(struct call *call, enum stream stream);
void call_add_file(struct call *call, const char *name, struct bytes content);
void call_finish(struct call *call);

enum note_kind { REMARK, FAILURE };
void call_note(struct call *call, enum note_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);

struct fetch {
    const char *uri;
    uint64_t offset;       /* for a resource */
    uint64_t wait_seconds; /* for a call; the server's own limit holds too */
    bool stop;             /* for a call: end it early */
};

/* Makes the request wait for the call that has the URI. If that is a resource's, answers with a page of it.
 */
MUST_CHECK bool calls_fetch(struct calls *calls, const struct asker *asker, const struct fetch *fetch,
                            struct error *err);

/* The request gets no answer. If it began its call, that is stopped. */
void calls_cancel(struct calls *calls, const char *id);

/* Sends the answers and the progress that are due, and returns when the next are. */
int64_t calls_tend(struct calls *calls);
