#include "cmd/api/buffer.h"

#include "base/needed.h"

#include <stdlib.h>
#include <string.h>

void buffer_add(struct buffer *buffer, const char *bytes, size_t length)
{
    if (buffer->length + length >= buffer->capacity) {
        buffer->capacity = 2 * buffer->length + length + 1;
        buffer->data = needed(realloc(buffer->data, buffer->capacity));
    }
    memcpy(buffer->data + buffer->length, bytes, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

struct bytes buffer_take(struct buffer *buffer)
{
    buffer_add(buffer, "", 0);

    const struct bytes content = {buffer->data, buffer->length};
    *buffer = (struct buffer){0};
    return content;
}
