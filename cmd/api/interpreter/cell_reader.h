/* Turns what a context's relay writes into a cell's events. protocol/cell.h describes those bytes, all of
 * which are hostile. */
#pragma once

#include "cmd/api/buffer.h"
#include "cmd/api/interpreter/interpreter.h"

enum { MAX_MESSAGE_BYTES = 16 << 20 };

/* Set the first four members, and leave the rest zero. */
struct cell_reader {
    uint32_t id; /* all that comes before this cell's beginning is skipped */
    uint64_t tenant;
    bool (*report)(void *caller, const struct cell_event *event);
    void *caller;

    struct lane {
        enum { LANE_BEFORE, LANE_OPEN, LANE_ENDED } phase;
        bool is_after_mark, is_in_message;
        bool has_overflowed;   /* the message is being skipped */
        struct buffer text;    /* output that has not been reported yet */
        struct buffer message; /* as it came, with its marks */
    } lanes[2];
    bool is_abandoned; /* `report` has returned false */

    /* A cell has one error, which is for the reader's caller to report. A limit goes before the cell's own.
     */
    struct arena arena;
    struct cell_event error; /* `name.data` is NULL for none */
    bool error_is_limit;
};

/* `stream` is 0 for stdout and 1 for stderr. */
void cell_reader_add(struct cell_reader *reader, int stream, struct bytes bytes);

bool cell_reader_has_begun(const struct cell_reader *reader);
bool cell_reader_has_ended(const struct cell_reader *reader);

/* Gives the cell an error of runcage's own, in place of any other. */
void cell_reader_fail(struct cell_reader *reader, const char *name, const char *text);
void cell_reader_free(struct cell_reader *reader);
