/* The files and whole outputs that results link to. They are copies in memory, so they outlast their sandbox.
 * Once there are too many, the oldest go. Any thread may add one. */
#pragma once

#include "cmd/api/mcp/message.h"

struct resource_link {
    const char *uri, *name;
    size_t size;
};

void resources_add(const char *uri, const char *name, struct bytes content);

/* Adds a resource under a URI of its own, which it returns. */
const char *resources_add_new(struct arena *arena, const char *name, struct bytes content);

/* Copies at most `most` bytes from `offset` on, and gives the size of the whole. */
MUST_CHECK bool resources_copy(struct arena *arena, const char *uri, size_t offset, size_t most,
                               struct bytes *copy, size_t *size, struct error *err);

/* Writes an item of an array for each part in which the client has to read the resource. `type` may be NULL.
 */
void resource_link_put(struct json_writer *writer, const char *type, const struct resource_link *link);

/* These answer resources/list and resources/read. `cursor` may be NULL. */
void resources_list(const struct asker *asker, const char *cursor);
void resources_read(const struct asker *asker, const char *uri);
