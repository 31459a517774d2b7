/* A workload's bytes as text for a model: short, valid UTF-8, and with nothing that a terminal acts on. */
#pragma once

#include "base/file.h"

struct excerpt {
    const char *text;
    size_t omitted; /* bytes from the middle, where the text says so */
};

/* `most` is of the bytes that are looked at. Tabs and newlines stay. */
struct excerpt excerpt_of(struct arena *arena, struct bytes bytes, size_t most);
