/* Which of a tenant's sandboxes a listing shows, and in which order. Nothing here does any I/O. */
#pragma once

#include "libcontainer-c/protocol/session_record.h"

enum { MAX_PAGE_LENGTH = 100 };

struct list_query {
    pair_list metadata;
    bool running, paused; /* with neither, both are shown */
    const char *template; /* may be NULL */
    uint64_t started_from_ms;
    bool oldest_first;
    uint64_t limit;

    /* The last sandbox of the page before, which need not exist any more. Its ID is NULL on the first page.
     */
    struct session_record previous;
};

/* Lays a query over the defaults in `listing`. */
MUST_CHECK bool listing_parse(struct arena *arena, pair_list query, struct list_query *listing,
                              struct error *err);

/* `all` has the newest first. `next_token` is set to NULL on the last page. */
session_record_list listing_select(struct arena *arena, const struct list_query *listing,
                                   session_record_list all, const char **next_token);
