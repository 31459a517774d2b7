#include "cmd/api/mcp/resources.h"

#include "base/excerpt.h"
#include "base/needed.h"
#include "base/number.h"
#include "base/text.h"
#include "libcontainer-c/protocol/mcp.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#define PART_QUERY "?part="

enum { MAX_HELD_BYTES = 2 * MAX_CALL_RESOURCE_BYTES, MAX_HELD = 2 * MAX_CALL_RESOURCES };

/* The official clients close the connection on a message of 10 MiB. Base64 makes content a third longer, and
 * JSON can make text six times as long. */
enum { PART_BYTES = 6 << 20, MAX_TEXT_BYTES = PART_BYTES / 4 };

struct resource {
    TAILQ_ENTRY(resource) entry;
    struct arena arena;
    struct resource_link link;
    char *content;
};

static struct {
    pthread_mutex_t lock;
    TAILQ_HEAD(, resource) all; /* the newest first */
    size_t count, bytes;
} store = {PTHREAD_MUTEX_INITIALIZER, TAILQ_HEAD_INITIALIZER(store.all), 0, 0};

static const char *media_type_of(const char *name)
{
    static const struct pair types[] = {
        {".csv", "text/csv"},
        {".docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"},
        {".html", "text/html"},
        {".jpeg", "image/jpeg"},
        {".jpg", "image/jpeg"},
        {".json", "application/json"},
        {".md", "text/markdown"},
        {".ods", "application/vnd.oasis.opendocument.spreadsheet"},
        {".pdf", "application/pdf"},
        {".png", "image/png"},
        {".svg", "image/svg+xml"},
        {".txt", "text/plain"},
        {".xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"},
        {".zip", "application/zip"},
    };

    FOR_EACH_IN_ARRAY (type, types)
        if (text_ends_with(name, type->key))
            return type->value;
    return "application/octet-stream";
}

static void drop_oldest(void)
{
    struct resource *oldest = TAILQ_FIRST(&store.all);

    while (TAILQ_NEXT(oldest, entry))
        oldest = TAILQ_NEXT(oldest, entry);
    TAILQ_REMOVE(&store.all, oldest, entry);
    store.count--;
    store.bytes -= oldest->link.size;
    arena_free(&oldest->arena);
    free(oldest);
}

void resources_add(const char *uri, const char *name, struct bytes content)
{
    struct resource *resource = needed(calloc(1, sizeof *resource));
    struct arena *arena = &resource->arena;

    resource->link =
        (struct resource_link){arena_strdup(arena, uri), arena_strdup(arena, name), content.length};
    resource->content = memcpy(arena_alloc(arena, content.length + 1, 1), content.data, content.length);
    pthread_mutex_lock(&store.lock);
    while (store.count > 0 && (store.count == MAX_HELD || store.bytes + content.length > MAX_HELD_BYTES))
        drop_oldest();
    TAILQ_INSERT_HEAD(&store.all, resource, entry);
    store.count++;
    store.bytes += content.length;
    pthread_mutex_unlock(&store.lock);
}

const char *resources_add_new(struct arena *arena, const char *name, struct bytes content)
{
    static atomic_uint count;
    const char *uri = resource_uri(arena, arena_format(arena, "file-%u", ++count), name);

    resources_add(uri, name, content);
    return uri;
}

bool resources_copy(struct arena *arena, const char *uri, size_t offset, size_t most, struct bytes *copy,
                    size_t *size, struct error *err)
{
    const struct resource *resource = NULL;

    pthread_mutex_lock(&store.lock);
    TAILQ_FOREACH (resource, &store.all, entry)
        if (text_equal(resource->link.uri, uri))
            break;
    *size = resource ? resource->link.size : 0;

    const bool is_within = resource && offset <= *size;
    if (is_within) {
        copy->length = MIN(most, *size - offset);
        copy->data =
            memcpy(arena_alloc(arena, copy->length + 1, 1), resource->content + offset, copy->length);
    }
    pthread_mutex_unlock(&store.lock);
    if (!resource)
        return fail(err, "there is no such resource: only the newest %d, of 256MiB in all, are kept",
                    MAX_HELD);
    return is_within || fail(err, "the resource has only %zu bytes", *size);
}

void resource_link_put(struct json_writer *writer, const char *type, const struct resource_link *link)
{
    OWNED_ARENA arena = {0};
    const size_t parts = MAX(howmany(link->size, PART_BYTES), 1);
    char *name = arena_format(&arena, "%.200s", link->name);

    text_make_printable(name);
    for (size_t part = 1; part <= parts; part++) {
        json_open_object(writer, NULL);
        if (type)
            json_put_string(writer, "type", type);
        json_put_string(writer, "uri",
                        parts == 1 ? link->uri
                                   : arena_format(&arena, "%s" PART_QUERY "%zu", link->uri, part));
        json_put_string(writer, "name",
                        parts == 1 ? name : arena_format(&arena, "%s (part %zu of %zu)", name, part, parts));
        json_put_string(writer, "mimeType", media_type_of(link->name));
        json_put_u64(writer, "size", MIN(link->size - (part - 1) * PART_BYTES, PART_BYTES));
        json_close_object(writer);
    }
}

void resources_list(const struct asker *asker, const char *cursor)
{
    enum { PAGE_ITEMS = 200 };
    OWNED_ARENA arena = {0};
    struct json_writer *writer = result_begin(&arena, asker, CACHEABLE_RESULT);
    size_t listed = 0;

    json_open_array(writer, "resources");
    pthread_mutex_lock(&store.lock);

    const struct resource *resource = TAILQ_FIRST(&store.all);
    while (cursor && resource && !text_equal(resource->link.uri, cursor))
        resource = TAILQ_NEXT(resource, entry);
    for (; resource && listed++ < PAGE_ITEMS; resource = TAILQ_NEXT(resource, entry))
        resource_link_put(writer, NULL, &resource->link);
    json_close_array(writer);
    if (resource)
        json_put_string(writer, "nextCursor", resource->link.uri);
    pthread_mutex_unlock(&store.lock);
    result_send(asker, writer);
}

static bool copy_part(struct arena *arena, const char *uri, struct bytes *content, const char **whole,
                      struct error *err)
{
    const char *query = strstr(uri, PART_QUERY);
    uint64_t part = 1;
    size_t size = 0;

    *whole = query ? arena_strndup(arena, uri, (size_t)(query - uri)) : uri;
    if (query && (!number_parse_u64(query + strlen(PART_QUERY), &part) || part == 0 || part > UINT16_MAX))
        return fail(err, "the resource has no such part");
    if (!resources_copy(arena, *whole, (part - 1) * PART_BYTES, PART_BYTES, content, &size, err))
        return false;
    return query || size <= PART_BYTES ||
           fail(err, "the resource is too large for one message: add " PART_QUERY "1 to " PART_QUERY "%zu",
                howmany(size, PART_BYTES));
}

void resources_read(const struct asker *asker, const char *uri)
{
    OWNED_ARENA arena = {0};
    const char *whole = NULL;
    struct bytes content;
    struct error err;

    if (!copy_part(&arena, uri, &content, &whole, &err)) {
        error_send(asker->id, asker->is_stateless ? INVALID_PARAMS : NO_SUCH_RESOURCE, err.message, NULL);
        return;
    }
    struct json_writer *writer = result_begin(&arena, asker, CACHEABLE_RESULT);
    json_open_array(writer, "contents");
    json_open_object(writer, NULL);
    json_put_string(writer, "uri", uri);
    json_put_string(writer, "mimeType", media_type_of(whole));
    if (content.length <= MAX_TEXT_BYTES && is_text(content))
        json_put_string(writer, "text", content.data);
    else
        json_put_string(writer, "blob", base64_of(&arena, content));
    json_close_object(writer);
    json_close_array(writer);
    result_send(asker, writer);
}
