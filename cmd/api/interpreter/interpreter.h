/* The code interpreter: contexts in a lasting sandbox, which keep their state from one cell to the next.
 *
 * The contexts belong to the sandbox's warden, so this module keeps nothing, and any thread may call it. Each
 * call blocks. A call that fails returns false, with the status and a message for the client in `end`. */
#pragma once

#include "libcontainer-c/protocol/session.h"

#define DEFAULT_LANGUAGE "python"

/* How the module reaches one sandbox. */
struct interpreter {
    struct arena *arena; /* for what the calls return */

    /* Returns a blocking connection to the warden that is good for one request, or fills in `end` and
     * returns -1. */
    int (*open)(void *caller, struct session_end *end);
    void *caller;

    /* Who runs a new context, and where unless it names a directory. As in struct session_request, except
     * that a `cwd` of NULL is the image's WORKDIR, or else /home/user. */
    const char *user, *cwd;

    uint64_t tenant; /* for whom a result is held while it arrives, as in tenants.h */
};

struct context {
    const char *id;
    const char *language; /* "python", "javascript" or "bash" */
    const char *cwd;
};

typedef LIST(struct context) context_list;

/* Takes `language` and `cwd`, either of which may be NULL, and fills in all three members. A language may go
 * by another name, such as "js". One that runcage lacks gives SESSION_INVALID, and one that the base lacks
 * SESSION_NO_PROGRAM. */
MUST_CHECK bool context_create(const struct interpreter *interpreter, struct context *context,
                               struct session_end *end);
MUST_CHECK bool context_list_all(const struct interpreter *interpreter, context_list *contexts,
                                 struct session_end *end);

/* An unknown ID gives SESSION_NO_PROCESS. The ID of a language's default context is the language's name, and
 * that context exists from its first cell on. */
MUST_CHECK bool context_restart(const struct interpreter *interpreter, const char *id,
                                struct session_end *end);
MUST_CHECK bool context_remove(const struct interpreter *interpreter, const char *id,
                               struct session_end *end);

/* The forms in which one value can be shown. */
enum result_format {
    /* Text. */
    FORMAT_TEXT,
    FORMAT_HTML,
    FORMAT_MARKDOWN,
    FORMAT_SVG,
    FORMAT_LATEX,
    FORMAT_JAVASCRIPT,

    /* Base64. */
    FORMAT_PNG,
    FORMAT_JPEG,
    FORMAT_PDF,

    /* Valid JSON, on one line. */
    FORMAT_JSON,
    FORMAT_DATA,  /* a table: a list of values for each column's name */
    FORMAT_CHART, /* what a figure shows, in E2B's terms */
    FORMAT_EXTRA, /* the remaining forms, by media type */
    RESULT_FORMATS,
};

/* All text is valid UTF-8 that is followed by a NUL, but may hold NULs too. It lasts only for the callback.
 */
struct cell_event {
    enum cell_event_kind {
        CELL_ACCEPTED, /* comes first: the context exists, though it may still be busy with other cells */
        CELL_BEGUN,    /* `count` says which of the context's cells this is, from 1 */
        CELL_STDOUT,   /* `text` */
        CELL_STDERR,   /* `text` */
        CELL_RESULT,   /* `formats` and `is_main` */
        CELL_ERROR, /* `name`, `text` and `traceback`; also for a cap that was hit, or the context's death */
    } kind;
    uint32_t count;
    struct bytes text, name, traceback;
    struct bytes formats[RESULT_FORMATS]; /* `data` is NULL for a form that the value lacks */
    bool is_main;                         /* it is the value of the last expression, and not a display */
};

enum cell_wish {
    CELL_GO_ON,     /* the connection is readable */
    CELL_INTERRUPT, /* interrupt the cell, and go on reporting until it has ended; `wait` is called again */
    CELL_ABANDON,   /* interrupt the cell, and return at once */
};

struct cell {
    const char *context;  /* an ID, or NULL for the default context of `language` */
    const char *language; /* NULL for DEFAULT_LANGUAGE */
    const char *code;
    string_list env; /* NAME=VALUE, for this cell alone */

    /* Returning false abandons the cell. */
    bool (*report)(void *caller, const struct cell_event *event);

    /* Waits until `connection` is readable, and is the place for keepalives and deadlines. May be NULL. */
    enum cell_wish (*wait)(void *caller, int connection);
    void *caller;
};

/* Runs a cell, after those that the context has been given before. Returns true if the cell came to its end,
 * with or without a CELL_ERROR. A context that has died is restarted, and the cell is told why. */
MUST_CHECK bool cell_run(const struct interpreter *interpreter, const struct cell *cell,
                         struct session_end *end);
