/* Finds the ID of a message that the JSON parser refuses, or that is too large to keep. Without its ID on the
 * error, the client would wait for an answer until its own time limit. */
#pragma once

#include "base/file.h"

/* Start each message with all zeros. */
struct id_finder {
    size_t depth;
    bool in_string, after_backslash;
    char member[512]; /* the start of the outermost object's current member, without white space */
    size_t length;
    char id[512];
};

void id_finder_add(struct id_finder *finder, const char *bytes, size_t length);

/* Returns the ID as JSON, or "null". */
const char *id_finder_result(const struct id_finder *finder);
