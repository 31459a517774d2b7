/* Queries of the audit log that use its index. */
#pragma once

#include "libcontainer-c/audit/index.h"
#include "libcontainer-c/audit/reader.h"

struct search_block {
    const char *path;
    const struct index_block *summary;
    uint64_t end;
};

struct search_file {
    const char *path;
    struct log_index index;
};

struct log_search {
    struct arena *arena;
    struct log_snapshot log;
    LIST(struct search_file) files;
    LIST(struct search_block) blocks; /* the blocks of all the files, in the log's order */
};

#define OWNED_SEARCH CLEANUP(search_close) struct log_search
#define NEW_SEARCH(its_arena) ((struct log_search){.arena = (its_arena), .log.current = -1})

/* Brings the index up to date. With `keep_index` the index is stored for the next query where possible, and
 * without it nothing is written. A log that does not exist yet counts as empty. */
MUST_CHECK bool search_open(struct log_search *search, const char *log, bool keep_index, struct error *err);
void search_close(struct log_search *search);

/* Visits the matching receipts and refusals: only the `last` newest of them, or all if `last` is 0. */
MUST_CHECK bool search_ended(const struct log_search *search, const struct record_filter *filter,
                             uint64_t last, record_visitor *visit, void *context, struct error *err);

/* Visits the matching `start` records that have no receipt. */
MUST_CHECK bool search_unended(const struct log_search *search, const struct record_filter *filter,
                               record_visitor *visit, void *context, struct error *err);

/* Visits the records of one execution, and the `network` records of its pod. `id` is tried as a container's
 * ID (meaning its latest execution), then as a prefix of an execution's ID, then as a prefix of a
 * container's. */
MUST_CHECK bool search_execution(const struct log_search *search, const char *id, record_visitor *visit,
                                 void *context, struct error *err);
