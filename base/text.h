/* Strings: comparing them, and making untrusted ones safe to print. */
#pragma once

#include "base/compiler.h"

bool text_is_empty(const char *text);
bool text_equal(const char *a, const char *b); /* false if either is NULL */
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix); /* false if `text` is NULL */

/* Like snprintf, for callers that accept truncation. */
void text_format(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* The length of the well-formed UTF-8 character that `text` starts with, or 0. */
size_t text_utf8_length(const char *text, size_t available);
bool text_is_utf8(const char *text, size_t length);

/* Whether a well-formed character of this length is one that a terminal acts on: C0, DEL or C1. */
bool text_is_control(const char *character, size_t length);

/* Replaces control characters and broken UTF-8 with '?', so that the text is one line and cannot drive a
 * terminal. */
void text_make_printable(char *text);
bool text_is_printable(const char *text);

/* Finds the closest match for a misspelt word. Set `word`, call nearest_offer with each candidate, and read
 * `name`. */
struct nearest {
    const char *word;
    const char *name;
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *name);
