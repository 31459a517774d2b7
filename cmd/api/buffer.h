/* Collects a message that arrives in pieces. The caller bounds its length. */
#pragma once

#include "base/file.h"

struct buffer {
    char *data;
    size_t length, capacity;
};

void buffer_add(struct buffer *buffer, const char *bytes, size_t length);

/* Leaves the buffer empty. The caller frees the bytes. */
struct bytes buffer_take(struct buffer *buffer);
