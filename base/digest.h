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

/* Ends any of Nettle's hashes, and writes the whole of its raw digest. Nettle 3 and 4 differ in that call. */
void hash_finish(const struct nettle_hash *kind, void *context, uint8_t *digest);

struct hasher hasher_begin(void);
void hasher_add(struct hasher *hasher, const void *bytes, size_t length);

/* Adds "LENGTH:TEXT\n", so that no two lists of texts hash alike. */
void hasher_add_text(struct hasher *hasher, const char *text);
struct digest hasher_end(struct hasher *hasher);

struct digest digest_of(const void *bytes, size_t length);

/* Reads `from` to its end, and writes the same to `to` unless that is -1. Leaves a failure's cause in errno.
 */
MUST_CHECK bool digest_copy(int from, int to, uint64_t *bytes, struct digest *hash);
