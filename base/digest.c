/* SHA-256 through Nettle. */
#include "base/digest.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <nettle/base16.h>
#include <nettle/version.h>
#include <string.h>
#include <unistd.h>

void hash_finish(const struct nettle_hash *kind, void *context, uint8_t *digest)
{
#if NETTLE_VERSION_MAJOR >= 4
    kind->digest(context, digest);
#else
    kind->digest(context, kind->digest_size, digest);
#endif
}

struct hasher hasher_begin(void)
{
    struct hasher hasher;

    sha256_init(&hasher.context);
    return hasher;
}

void hasher_add(struct hasher *hasher, const void *bytes, size_t length)
{
    sha256_update(&hasher->context, length, bytes);
}

void hasher_add_text(struct hasher *hasher, const char *text)
{
    char prefix[32];

    text_format(prefix, sizeof prefix, "%zu:", strlen(text));
    hasher_add(hasher, prefix, strlen(prefix));
    hasher_add(hasher, text, strlen(text));
    hasher_add(hasher, "\n", 1);
}

struct digest hasher_end(struct hasher *hasher)
{
    uint8_t raw[SHA256_DIGEST_SIZE];
    struct digest digest = {0};

    hash_finish(&nettle_sha256, &hasher->context, raw);
    base16_encode_update(digest.hex, sizeof raw, raw);
    return digest;
}

struct digest digest_of(const void *bytes, size_t length)
{
    struct hasher hasher = hasher_begin();

    hasher_add(&hasher, bytes, length);
    return hasher_end(&hasher);
}

bool digest_copy(int from, int to, uint64_t *bytes, struct digest *hash)
{
    struct hasher hasher = hasher_begin();
    char block[65536];
    ssize_t got = 0;

    for (*bytes = 0; (got = TEMP_FAILURE_RETRY(read(from, block, sizeof block))) > 0;
         *bytes += (uint64_t)got) {
        hasher_add(&hasher, block, (size_t)got);
        if (to >= 0 && !fd_write_all(to, block, (size_t)got))
            return false;
    }
    *hash = hasher_end(&hasher);
    return got == 0;
}
