#include "cmd/api/mcp/output_files.h"

#include "base/text.h"
#include "cmd/api/mcp/sandbox.h"
#include "libcontainer-c/protocol/operation.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define OUTPUT_DIRECTORY "/output"
#define MAX_DEPTH "64"

/* The files of the last listing that need no handing over again, each as its sandbox, size, time and path. */
struct versions {
    struct arena arena;
    string_list sorted;
};

struct collection {
    struct call *call;
    const struct versions *before;
    struct versions now;
    size_t count, bytes, postponed;
};

static int compare_versions(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Returns false if the file should be tried again after the next call. */
static bool hand_over(struct collection *collection, const struct file_entry *entry)
{
    OWNED_ARENA arena = {0};
    struct call *call = collection->call;
    struct bytes content;
    struct error err;

    if (!S_ISREG(entry->mode) || entry->size > MAX_CALL_RESOURCE_BYTES) {
        call_note(call, FAILURE, "%.200s was not returned: %s.", entry->path,
                  S_ISREG(entry->mode) ? "it is larger than 128MiB" : "it is not a regular file");
        return true;
    }
    if (collection->count == MAX_CALL_RESOURCES ||
        entry->size > MAX_CALL_RESOURCE_BYTES - collection->bytes) {
        collection->postponed++;
        return false;
    }
    collection->count++;
    if (!sandbox_read_file(&arena, call, entry->path, MAX_CALL_RESOURCE_BYTES - collection->bytes + 1,
                           &content, &err)) {
        call_note(call, REMARK, "%.200s is not returned yet: %s.", entry->path, err.message);
        return false;
    }
    collection->bytes = MIN(collection->bytes + content.length, MAX_CALL_RESOURCE_BYTES);
    call_add_file(call, entry->path + strlen(OUTPUT_DIRECTORY "/"), content);
    return true;
}

static bool take_entry(struct collection *collection, struct bytes line, struct error *err)
{
    OWNED_ARENA arena = {0};
    const string_list before = collection->before->sorted;
    struct file_entry entry = {0};

    if (!schema_parse(&arena, "an entry", line, &file_entry_schema, &entry, err))
        return false;
    if (S_ISDIR(entry.mode) || !text_starts_with(entry.path, OUTPUT_DIRECTORY "/"))
        return true;

    const char *version =
        arena_format(&collection->now.arena, "%" PRIu32 " %" PRIu64 " %" PRId64 ".%" PRIu32 " %s",
                     collection->call->sandbox, entry.size, entry.modified_seconds,
                     entry.modified_nanoseconds, entry.path);
    if ((before.count > 0 &&
         bsearch(&version, before.items, before.count, sizeof version, compare_versions)) ||
        hand_over(collection, &entry))
        LIST_PUSH(&collection->now.arena, collection->now.sorted, version);
    return true;
}

/* A sandbox that has ended or has no /output has nothing to hand over. */
static bool take_entries(struct collection *collection, struct error *err)
{
    static const char *const words[] = {OPERATION_LIST, OUTPUT_DIRECTORY, MAX_DEPTH};
    OWNED_ARENA arena = {0};
    struct sandbox_exchange listing = {{ASK_OPERATE, .args = STRINGS_OF(words)}, .most = JSON_MAX_BYTES};

    if (!sandbox_exchange(&arena, collection->call, &listing)) {
        *err = listing.end.error;
        return listing.end.status == SESSION_SANDBOX_GONE || err->code == ENOENT;
    }
    for (char *line, *rest = listing.output.data; (line = strsep(&rest, "\n")) && *line;)
        if (!take_entry(collection, (struct bytes){line, strlen(line)}, err))
            return false;
    return true;
}

size_t output_files_collect(struct call *call)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    static struct versions known;
    struct collection collection = {call, .before = &known};
    string_list *sorted = &collection.now.sorted;
    struct error err;

    if (call->sandbox == 0 || call->is_cancelled)
        return 0;
    pthread_mutex_lock(&turn);
    if (!take_entries(&collection, &err))
        call_note(call, FAILURE, OUTPUT_DIRECTORY " could not be listed: %s.", err.message);
    if (collection.postponed > 0)
        call_note(call, REMARK, "%zu more files of " OUTPUT_DIRECTORY " come with the next call.",
                  collection.postponed);
    if (sorted->count > 0)
        qsort(sorted->items, sorted->count, sizeof *sorted->items, compare_versions);
    arena_free(&known.arena);
    known = collection.now;
    pthread_mutex_unlock(&turn);
    return collection.postponed;
}
