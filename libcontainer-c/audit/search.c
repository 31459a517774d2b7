/* Answers queries by kind only the blocks of the log that the index does not rule out. */
#include "libcontainer-c/audit/search.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/audit/index_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Indexing fewer bytes than this again is as quick as saving the index would be. */
enum { MIN_BYTES_TO_SAVE = 16 << 10 };

struct index_store {
    int directory; /* -1 while there is none */
    bool writable;
    string_list names; /* the file names of the indexes that are in use */
};

static void store_close(struct index_store *store)
{
    fd_close(&store->directory);
}

/* Failing to store an index only slows the next query, so it is a warning and not an error. */
static void store_index(struct index_store *store, const char *log, const struct indexed_file *file,
                        const struct log_index *index)
{
    struct error err;

    if (!store->writable || file->status.st_uid != geteuid())
        return;
    if (store->directory < 0)
        store->directory = index_directory_open(log, true, &err);
    store->writable = store->directory >= 0 && index_save(store->directory, file, index, &err);
    if (!store->writable)
        log_warning("the audit log's index cannot be kept, so the next query is slow too: %s", err.message);
}

static bool add_file(struct log_search *search, struct index_store *store, const char *path,
                     struct error *err)
{
    OWNED_FD fd = log_snapshot_open(&search->log, path, err);
    struct indexed_file file = {.fd = fd};

    if (fd < 0)
        return false;
    if (fstat(fd, &file.status) < 0)
        return fail_errno(err, "read %s", path);

    struct log_index index = index_load(search->arena, store->directory, &file);
    const uint64_t known = index.bytes;
    if (!index_extend(search->arena, &index, fd, path,
                      text_equal(path, search->log.path) ? search->log.size : (uint64_t)file.status.st_size,
                      err))
        return false;
    if (index.bytes - known >= MIN_BYTES_TO_SAVE)
        store_index(store, search->log.path, &file, &index);
    LIST_PUSH(search->arena, store->names, index_file_name(search->arena, &file.status));
    LIST_PUSH(search->arena, search->files, (struct search_file){path, index});
    for (size_t i = 0; i < index.blocks.count; i++)
        LIST_PUSH(search->arena, search->blocks,
                  (struct search_block){path, &index.blocks.items[i],
                                        i + 1 < index.blocks.count ? index.blocks.items[i + 1].offset
                                                                   : index.bytes});
    return true;
}

bool search_open(struct log_search *search, const char *log, bool keep_index, struct error *err)
{
    CLEANUP(store_close)
    struct index_store store = {.directory = keep_index ? index_directory_open(log, false, err) : -1,
                                .writable = keep_index};

    if (!log_snapshot_take(search->arena, log, &search->log, err) && err->code != ENOENT)
        return false;
    FOR_EACH (file, search->log.older)
        if (!add_file(search, &store, file->path, err))
            return false;
    if (search->log.current >= 0 && !add_file(search, &store, log, err))
        return false;
    index_keep_only(store.directory, store.names);
    return true;
}

void search_close(struct log_search *search)
{
    log_snapshot_close(&search->log);
}

static bool read_part(const struct log_search *search, const char *path, uint64_t from, uint64_t to,
                      line_visitor *visit, void *context, struct error *err)
{
    OWNED_FD fd = log_snapshot_open(&search->log, path, err);

    return fd >= 0 && log_read_part(fd, path, from, to, visit, context, err);
}

static bool read_block(const struct log_search *search, const struct search_block *block, line_visitor *visit,
                       void *context, struct error *err)
{
    return read_part(search, block->path, block->summary->offset, block->end, visit, context, err);
}

struct selection {
    struct record_query query;
    uint64_t found, to_skip;
    record_visitor *visit; /* NULL if the records are only to be counted */
    void *context;
};

static void list_record(void *context, struct bytes line, const struct json *record)
{
    struct selection *selection = context;

    if (record_ending(record) && selection->found++ >= selection->to_skip && selection->visit)
        selection->visit(selection->context, line, record);
}

/* Only `end` and `refused` records can match, so a substring test spares most lines the JSON parser. */
static bool list_line(void *context, const struct log_line *line, struct error *err)
{
    struct selection *selection = context;

    return !(strstr(line->text.data, "\"end\"") || strstr(line->text.data, "\"refused\"")) ||
           record_query_line(&selection->query, line, err);
}

static bool may_hold(const struct index_block *block, enum term_kind kind, const char *text)
{
    return !text || block_may_hold(block, index_term(kind, text));
}

static bool list_block(const struct log_search *search, size_t number, struct selection *selection,
                       struct error *err)
{
    const struct record_filter *filter = selection->query.filter;
    const struct index_block *block = search->blocks.items[number].summary;

    return !(filter_admits_times(filter, block->earliest, block->latest) &&
             may_hold(block, TERM_ANY_ENDING, "") && may_hold(block, TERM_ENDING, filter->ending) &&
             may_hold(block, TERM_PRINCIPAL, filter->principal) &&
             may_hold(block, TERM_PROFILE, filter->profile)) ||
           read_block(search, &search->blocks.items[number], list_line, selection, err);
}

bool search_ended(const struct log_search *search, const struct record_filter *filter, uint64_t last,
                  record_visitor *visit, void *context, struct error *err)
{
    struct selection selection = {.query = {filter, list_record, &selection}};
    size_t first = last > 0 ? search->blocks.count : 0;

    while (first > 0 && selection.found < last)
        if (!list_block(search, --first, &selection, err))
            return false;
    selection.to_skip = selection.found > last ? selection.found - last : 0;
    selection.found = 0;
    selection.visit = visit;
    selection.context = context;
    for (size_t number = first; number < search->blocks.count; number++)
        if (!list_block(search, number, &selection, err))
            return false;
    return true;
}

bool search_unended(const struct log_search *search, const struct record_filter *filter,
                    record_visitor *visit, void *context, struct error *err)
{
    open_start_list *unended = arena_alloc(search->arena, search->files.count + 1, sizeof *unended);
    struct record_query query = {filter, visit, context};

    for (size_t i = 0; i < search->files.count; i++) {
        const struct log_index *index = &search->files.items[i].index;

        LIST_PUSH_ALL(search->arena, unended[i], index->open_starts);
        FOR_EACH (execution, index->unmatched_ends)
            for (size_t earlier = i; earlier > 0 && !open_starts_remove(&unended[earlier - 1], *execution);)
                earlier--;
    }
    for (size_t i = 0; i < search->files.count; i++)
        FOR_EACH (start, unended[i])
            if (!read_part(search, search->files.items[i].path, start->offset, start->offset + 1,
                           record_query_line, &query, err))
                return false;
    return true;
}

/* One interpretation of the ID that the user gave. */
struct id_kind {
    enum term_kind term;
    const char *member;
    bool is_prefix;
};

struct lookup {
    struct arena *arena;
    const char *id;
    const struct id_kind *kind;
    const char *whole_id; /* the full ID of which `id` is a prefix */
    bool ambiguous;
    const char *execution, *pod;
    record_visitor *visit;
    void *context;
};

static void match_id(void *context, struct bytes line, const struct json *record)
{
    struct lookup *lookup = context;
    const char *text = record_text(record, lookup->kind->member);
    const char *execution = record_text(record, "execution");

    (void)line;
    if (!text || !execution || !(lookup->kind->is_prefix ? text_starts_with : text_equal)(text, lookup->id))
        return;
    if (!lookup->whole_id)
        lookup->whole_id = arena_strdup(lookup->arena, text);
    lookup->ambiguous |= !text_equal(text, lookup->whole_id);
    if (!text_equal(execution, lookup->execution))
        lookup->execution = arena_strdup(lookup->arena, execution);
}

/* Searches from the newest block to the oldest, because a container's ID may be reused and the latest
 * execution is wanted. A prefix is looked for in every block, to detect that it is ambiguous. */
static bool look_up(const struct log_search *search, struct lookup *lookup, struct error *err)
{
    struct record_query query = {&(struct record_filter){0}, match_id, lookup};
    const uint64_t term = index_term(lookup->kind->term, lookup->id);
    const char *latest = NULL;

    for (size_t i = search->blocks.count; i > 0 && !lookup->ambiguous && (!latest || lookup->kind->is_prefix);
         i--) {
        const struct search_block *block = &search->blocks.items[i - 1];

        if (block_may_hold(block->summary, term) &&
            !read_block(search, block, record_query_line, &query, err))
            return false;
        latest = latest ? latest : lookup->execution;
    }
    lookup->execution = latest;
    return !lookup->ambiguous ||
           fail(err, "\"%s\" is the start of more than one %s's ID", lookup->id, lookup->kind->member);
}

static void note_pod(void *context, struct bytes line, const struct json *record)
{
    struct lookup *lookup = context;
    const char *pod = record_text(record, "pod.uid");

    (void)line;
    if (pod && !lookup->pod && text_equal(record_text(record, "execution"), lookup->execution))
        lookup->pod = arena_strdup(lookup->arena, pod);
}

/* Visits the execution's records and its pod's `network` records. A pod's containers share one gateway, which
 * logs each decision under only one of them. */
static void pass_on(void *context, struct bytes line, const struct json *record)
{
    const struct lookup *lookup = context;

    if (text_equal(record_text(record, "execution"), lookup->execution) ||
        (text_equal(record_text(record, "event"), "network") &&
         text_equal(record_text(record, "pod.uid"), lookup->pod)))
        lookup->visit(lookup->context, line, record);
}

static bool read_execution(const struct log_search *search, struct lookup *lookup, struct error *err)
{
    const uint64_t term = index_term(TERM_EXECUTION_PREFIX, lookup->execution);
    struct record_query query = {&(struct record_filter){0}, note_pod, lookup};

    FOR_EACH (block, search->blocks)
        if (!lookup->pod && block_may_hold(block->summary, term) &&
            !read_block(search, block, record_query_line, &query, err))
            return false;
    query.visit = pass_on;
    FOR_EACH (block, search->blocks)
        if ((block_may_hold(block->summary, term) ||
             (lookup->pod && may_hold(block->summary, TERM_NETWORK_OF_POD, lookup->pod))) &&
            !read_block(search, block, record_query_line, &query, err))
            return false;
    return true;
}

bool search_execution(const struct log_search *search, const char *id, record_visitor *visit, void *context,
                      struct error *err)
{
    static const struct id_kind kinds[] = {
        {TERM_CONTAINER, "container", false},
        {TERM_EXECUTION_PREFIX, "execution", true},
        {TERM_CONTAINER_PREFIX, "container", true},
    };

    FOR_EACH_IN_ARRAY (kind, kinds) {
        struct lookup lookup = {
            .arena = search->arena, .id = id, .kind = kind, .visit = visit, .context = context};

        if ((!kind->is_prefix || strlen(id) >= MIN_ID_PREFIX) && !look_up(search, &lookup, err))
            return false;
        if (lookup.execution)
            return read_execution(search, &lookup, err);
    }
    return fail(err, "%s has no execution or container \"%s\"", search->log.path, id);
}
