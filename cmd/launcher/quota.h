/* Locks that let a tenant's sandboxes be created side by side, and yet never be more than limits.sandboxes.
 * They are in a file, so they hold between a server that drains and its successor, and a worker that is
 * killed leaves none behind. All of these wait for as long as it takes. */
#pragma once

#include "base/error.h"

struct quota {
    int file;
    int64_t start; /* where the tenant's bytes begin in the file */
};

#define OWNED_QUOTA CLEANUP(quota_close) struct quota

MUST_CHECK bool quota_open(struct quota *quota, uint64_t tenant, struct error *err);

/* Releases all locks. */
void quota_close(struct quota *quota);

/* Waits for an earlier request with the same idempotency key to finish. */
MUST_CHECK bool quota_lock_name(const struct quota *quota, const char *idempotency_key, struct error *err);

/* Between quota_begin and quota_reserve, nobody else can reserve a place for the tenant. `reserved` is how
 * many sandboxes others are creating, some of which may exist by the time that the caller looks. After
 * quota_await_others there are none. */
MUST_CHECK bool quota_begin(const struct quota *quota, uint64_t *reserved, struct error *err);
MUST_CHECK bool quota_await_others(const struct quota *quota, struct error *err);
MUST_CHECK bool quota_reserve(const struct quota *quota, struct error *err);
