/* The index of one file of the audit log. It divides the file into blocks, and keeps for each block its range
 * of times and a Bloom filter of its search terms. The index only rules blocks out. Every answer is read from
 * the log itself. */
#pragma once

#include "libcontainer-c/audit/query.h"

/* The shortest prefix by which an ID can be looked up, and the length of the short IDs that engines print. */
enum { MIN_ID_PREFIX = 6, SHORT_ID_LENGTH = 12 };

/* Stored indexes depend on these values and on the structs below. Changing any of them needs a new FORMAT in
 * index_file.c. */
enum term_kind {
    TERM_EXECUTION_PREFIX,
    TERM_CONTAINER_PREFIX,
    TERM_CONTAINER,
    TERM_NETWORK_OF_POD,
    TERM_ANY_ENDING, /* matches a record with any ending; the term's text is empty */
    TERM_ENDING,
    TERM_PRINCIPAL,
    TERM_PROFILE,
};

/* Hashes a search term. For the prefix kinds, `text` may be a whole ID, and is cut to the indexed length. */
uint64_t index_term(enum term_kind kind, const char *text);

/* A block ends where the next begins. */
struct index_block {
    uint64_t offset;

    /* The least and greatest time in the block, whose records are out of order if the clock was set back. */
    char earliest[32], latest[32];

    uint8_t bloom[512];
};

struct open_start {
    uint64_t execution; /* the hash of the execution's ID */
    uint64_t offset;
};

typedef LIST(struct open_start) open_start_list;

struct log_index {
    uint64_t bytes; /* how much of the log file the index covers */
    LIST(struct index_block) blocks;
    open_start_list open_starts;   /* the `start` records that have no receipt in this file */
    LIST(uint64_t) unmatched_ends; /* hashed IDs of receipts whose `start` is in an earlier file */
};

/* Indexes the file's lines from offset `index->bytes` up to `size`. */
MUST_CHECK bool index_extend(struct arena *arena, struct log_index *index, int fd, const char *path,
                             uint64_t size, struct error *err);

bool block_may_hold(const struct index_block *block, uint64_t term);

/* Removes an execution from the list, and says whether it was there. */
bool open_starts_remove(open_start_list *starts, uint64_t execution);
