/* Builds a batch of nftables changes, which the kernel applies entirely or not at all. Each chain goes into
 * the table that was added last, and each rule into the chain that was added last. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct batch;

/* Returns NULL on failure. */
struct batch *batch_begin(struct arena *arena, struct error *err);
void batch_close(struct batch **batch);

#define OWNED_BATCH CLEANUP(batch_close) struct batch *

void batch_add_table(struct batch *batch, uint16_t family, const char *name);
void batch_delete_table(struct batch *batch, uint16_t family, const char *name);

/* Adds a filter chain that drops whatever none of its rules accepts. It runs before address translation on
 * the same hook. */
void batch_add_closed_chain(struct batch *batch, const char *name, uint32_t hook);

/* Adds a NAT chain that runs before an engine's NAT rules. */
void batch_add_translating_chain(struct batch *batch, const char *name, uint32_t hook);

/* To add a rule, call the match functions, optionally mark the connection, and then call one of the
 * batch_end_rule functions. */
void batch_match_meta(struct batch *batch, uint32_t key, const void *value, uint32_t length);
void batch_match_connection(struct batch *batch, uint32_t key, const void *value, uint32_t length);
void batch_match_bytes(struct batch *batch, uint32_t header, uint32_t offset, uint32_t comparison,
                       const void *value, uint32_t length);
void batch_mark_connection(struct batch *batch, uint32_t mark);
void batch_end_rule(struct batch *batch, uint32_t verdict);
void batch_end_rule_with_reset(struct batch *batch);
void batch_end_rule_with_redirect(struct batch *batch, uint16_t port);

/* Applies the batch to the caller's network namespace. */
MUST_CHECK bool batch_commit(struct batch *batch, struct error *err);
