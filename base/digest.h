/* SHA-256, as lower-case hexadecimal. */
#pragma once

#include "base/compiler.h"

#include <nettle/nettle-meta.h>
#include <nettle/sha2.h>

struct digest {
    char hex[2 * SHA256_DIGEST_SIZE + 1];
};

struct hasher {
    struct sha256_ctx context;
};

/* Finishes any of Nettle's hashes and writes its whole raw digest. This hides a call that differs between
 * Nettle 3 and 4. */
void hash_finish(const struct nettle_hash *kind, void *context, uint8_t *digest);

struct hasher hasher_begin(void);
void hasher_add(struct hasher *hasher, const void *bytes, size_t length);

/* Adds "LENGTH:TEXT\n". The length keeps different lists, such as "ab", "c" and "a", "bc", from hashing
 * alike. */
void hasher_add_text(struct hasher *hasher, const char *text);
struct digest hasher_end(struct hasher *hasher);

struct digest digest_of(const void *bytes, size_t length);

/* Hashes `from` up to its end, and copies the bytes to `to` unless `to` is -1. Sets errno on failure. */
MUST_CHECK bool digest_copy(int from, int to, uint64_t *bytes, struct digest *hash);
