/* How a cell gets into a context of the code interpreter, and how what it shows comes out.
 *
 *     api program ─ASK_CELL─▶ warden ─orders─▶ relay ─named pipes─▶ kernel
 *
 * The relay is a child of the agent, and the kernel is the relay's child, a small program in the context's
 * language. Both belong to the workload, so all that they write is hostile. */
#pragma once

#include <stdint.h>

enum { INTERPRETER_PORT = 49999, MAX_CONTEXTS = 32 };

struct language {
    const char *name;
    const char *program;
    const char *options[2]; /* either may be NULL */
    const char *kernel;     /* the name of its file in cmd/agent/context/kernels/ */
};

#define LANGUAGE_NAMES "python, javascript and bash"

/* Both return NULL if there is none. */
const struct language *language_named(const char *name);
const struct language *language_run_by(const char *program);

/* The relay's standard input is a series of these. */
struct order {
    enum order_kind {
        ORDER_CELL,      /* followed by `length` bytes: the code, each variable and "", each ended by a NUL */
        ORDER_INTERRUPT, /* the latest cell */
        ORDER_ABANDON,   /* likewise, and nobody listens to it any more */
    } kind;
    uint32_t id;
    uint64_t length;
    uint64_t max_output; /* limits.output, at which the warden would end the whole context */
};

/* The relay's stdout and stderr are the cell's, with messages in between. A message is a series of fields,
 * each of which starts with MARK and a code, and ends with MARK and CODE_CLOSE.
 *
 * UTF-8 never holds the byte MARK, so text passes as it is. Nothing has a length, an escape or an encoding
 * either. That is why the warden's redactor finds a secret in any field, and can replace it there. */
enum { MARK = 0xff };

enum field_code {
    CODE_CLOSE = '\n',
    CODE_LITERAL = '-', /* stands for the byte MARK itself, in a field or outside */
    CODE_QUOTE = '"',   /* in a field of JSON, it encloses a string that has no escapes */

    /* The relay's own messages, which break off any other. */
    CODE_BEGIN = 'B', /* on both streams, with the order's ID, a space and the count of cells */
    CODE_LIMIT = 'L', /* the cell was interrupted, and its output is cut here; with `max_output` */
    CODE_END = 'E',   /* on both streams */

    /* A kernel tells the relay that the cell can be interrupted now, and by CODE_END that it is over. */
    CODE_ARMED = 'A',

    /* An error. */
    CODE_NAME = 'N',
    CODE_VALUE = 'V',
    CODE_TRACEBACK = 'T',

    /* A result starts with one of these two. */
    CODE_MAIN = 'M',
    CODE_DISPLAY = 'D',
    CODE_FIRST_FORMAT = 'a', /* the rest follow in the order of enum result_format */
};
