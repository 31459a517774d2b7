/* The index of one file of the audit log. It divides the file into blocks, and keeps for each the span of its
 * times and a Bloom filter of what its records can be found by. So it only ever says where not to look: each
 * answer is read from the log itself. */
#pragma once

#include "libcontainer-c/audit/query.h"

/* The least that finds an ID, and the length of the IDs that engines print. */
enum { MIN_ID_PREFIX = 6, SHORT_ID_LENGTH = 12 };

/* A change to these, or to anything else in this file, needs a new version in index_file.c. */
enum term_kind {
    TERM_EXECUTION_PREFIX,
    TERM_CONTAINER_PREFIX,
    TERM_CONTAINER,
    TERM_NETWORK_OF_POD,
    TERM_ANY_ENDING, /* its text is empty */
    TERM_ENDING,
    TERM_PRINCIPAL,
    TERM_PROFILE,
};

/* The hash of something that a record can be found by. Of a prefix, `text` may be the whole ID. */
uint64_t index_term(enum term_kind kind, const char *text);

/* A block ends where the next begins. */
struct index_block {
    uint64_t offset;
    char earliest[32], latest[32]; /* not first and last, since the clock may have been set back */
    uint8_t saved_plan[512];
};

struct open_start {
    uint64_t execution; /* a hash */
    uint64_t offset;
};

typedef LIST(struct open_start) open_start_list;

struct log_index {
    uint64_t bytes; /* how much of the file it covers */
    LIST(struct index_block) blocks;
    open_start_list open_starts; /* the `start` records that have no receipt in this file */
    LIST(uint64_t) lone_ends;    /* the executions of the receipts that have no `start` in it */
};

/* Takes in the file's lines from index->bytes up to `size`. */
MUST_CHECK bool index_extend(struct arena *arena, struct log_index *index, int fd, const char *path,
                             uint64_t size, struct error *err);

bool block_may_hold(const struct index_block *block, uint64_t term);
bool block_may_be_in_time(const struct index_block *block, const struct record_filter *filter);

/* Removes an execution from the list, and says whether it was there. */
bool open_starts_remove(open_start_list *starts, uint64_t execution);
