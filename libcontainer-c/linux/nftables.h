/* nftables over netlink, through libmnl: a batch of changes that applies whole or not at all.
 * A chain goes into the latest table, and a rule into the latest chain. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct batch;

/* Failure is NULL. */
struct batch *batch_begin(struct arena *arena, struct error *err);
void batch_close(struct batch **batch);

#define OWNED_BATCH CLEANUP(batch_close) struct batch *

void batch_add_table(struct batch *batch, uint16_t family, const char *name);
void batch_delete_table(struct batch *batch, uint16_t family, const char *name);

/* A filter that drops whatever none of its rules accepts. It runs before its hook's address translation. */
void batch_add_closed_chain(struct batch *batch, const char *name, uint32_t hook);

/* Its translations go before those of an engine. */
void batch_add_translating_chain(struct batch *batch, const char *name, uint32_t hook);

/* A rule is its matches, perhaps a marking, then one of the endings. */
void batch_match_meta(struct batch *batch, uint32_t key, const void *value, uint32_t length);
void batch_match_connection(struct batch *batch, uint32_t key, const void *value, uint32_t length);
void batch_match_bytes(struct batch *batch, uint32_t header, uint32_t offset, uint32_t comparison,
                       const void *value, uint32_t length);
void batch_mark_connection(struct batch *batch, uint32_t mark);
void batch_end_rule(struct batch *batch, uint32_t verdict);
void batch_end_rule_with_reset(struct batch *batch);
void batch_end_rule_with_redirect(struct batch *batch, uint16_t port);

/* To the calling process's network namespace. */
MUST_CHECK bool batch_commit(struct batch *batch, struct error *err);
