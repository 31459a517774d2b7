/* A workload's bytes as text for a model: short, valid UTF-8, and with nothing that a terminal acts on. */
#pragma once

#include "base/file.h"

struct excerpt {
    const char *text;
    size_t omitted; /* how many bytes were left out of the middle, where `text` says so */
};

/* Keeps about `most` of the bytes, half from the start and half from the end. Tabs and newlines stay. */
struct excerpt excerpt_of(struct arena *arena, struct bytes bytes, size_t most);

/* Where the UTF-8 character that holds the byte `at` begins. */
size_t start_of_character(struct bytes bytes, size_t at);

/* Whether the content is UTF-8 without a NUL, which is what a JSON string can carry here. */
bool is_text(struct bytes content);
const char *base64_of(struct arena *arena, struct bytes content);
