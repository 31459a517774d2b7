/* A worker, and what it and the front say to each other. The front sends a uid with a task's file. When it
 * shuts the channel, or dies, the worker kills whatever runs, and cleans up. */
#pragma once

#include "cmd/service/service.h"

struct worker_note {
    enum worker_note_kind {
        NOTE_READY,
        NOTE_UNUSABLE, /* nothing ran, or will */
        NOTE_OUTDATED, /* the same, and so are the other spares */
        NOTE_ANSWER,   /* with the report's file, unless that could not be written */
        /* from a reader */
        NOTE_READ, /* with the task's file, and `pool` */
        NOTE_MALFORMED,
    } kind;
    size_t pool;
    enum task_fate fate;
    enum ending ending;
    struct error error;
};

/* In a child of the front: lets go of all that is the front's, but for `channel`, which may be -1. */
MUST_CHECK bool worker_leave_front(int channel, struct error *err);

_Noreturn void worker_main(const struct service *service, const struct base *base, int channel);

/* A worker that has no sandbox, and only turns a request's body into a task. */
_Noreturn void reader_main(const struct service *service, int channel);
