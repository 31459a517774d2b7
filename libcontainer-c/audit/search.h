/* Questions to the audit log that read only the blocks which its index cannot rule out. */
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
    LIST(struct search_block) blocks; /* of all files, in the log's order */
};

#define OWNED_SEARCH CLEANUP(search_close) struct log_search
#define NEW_SEARCH(its_arena) ((struct log_search){.arena = (its_arena), .log.current = -1})

/* Brings the index up to date. With `keep_index` it is stored for the next time, if that can be done;
 * without, nothing is written. A log that does not exist yet has no records. */
MUST_CHECK bool search_open(struct log_search *search, const char *log, bool keep_index, struct error *err);
void search_close(struct log_search *search);

/* The receipts and refused bundles that match: the `last` of them, or all for 0. */
MUST_CHECK bool search_ended(const struct log_search *search, const struct record_filter *filter,
                             uint64_t last, record_visitor *visit, void *context, struct error *err);

/* The `start` records that match and have no receipt. */
MUST_CHECK bool search_unended(const struct log_search *search, const struct record_filter *filter,
                               record_visitor *visit, void *context, struct error *err);

/* The records of one execution, and the `network` records of its pod. `id` is a container's, which means its
 * latest execution, or the start of an execution's, or the start of a container's, in that order. */
MUST_CHECK bool search_execution(const struct log_search *search, const char *id, record_visitor *visit,
                                 void *context, struct error *err);
