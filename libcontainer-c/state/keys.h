/* The store of API keys. A key is two files that only root can read: ID.json describes it and holds a hash to
 * check it by, and ID.secret holds the random bytes from which its sandboxes' tokens are derived. The key
 * itself is stored nowhere. It is valid for as long as ID.json exists. */
#pragma once

#include "base/clock.h"
#include "spec/policy.h"

/* No bundle can bind this, since it lies within one of the well-known paths of spec/enforce/host_paths.c. */
#define KEY_STORE "/var/lib/runcage/keys"

enum { KEY_VERSION = 1, KEY_ID_LENGTH = 16, MAX_KEY_NAME_BYTES = 64, KEY_SECRET_BYTES = 32 };

/* It holds no pointers, so it can be copied and sent as it is. */
struct api_key {
    char id[KEY_ID_LENGTH + 1];
    char tenant[MAX_KEY_NAME_BYTES + 1], profile[MAX_KEY_NAME_BYTES + 1];
    struct timestamp created;
};

typedef LIST(struct api_key) api_key_list;

struct key_secret {
    uint8_t bytes[KEY_SECRET_BYTES];
};

/* Stores a new key, logs that, and returns the key's text, or NULL. */
const char *key_create(struct arena *arena, const struct audit_settings *log, const char *tenant,
                       const char *profile, struct api_key *key, struct error *err);

/* Once key_remove has returned, the key is invalid, even after a power failure. */
MUST_CHECK bool key_remove(const struct api_key *key, struct error *err);
MUST_CHECK bool key_log_revocation(const struct audit_settings *log, const struct api_key *key,
                                   struct error *err);

/* The oldest first. */
MUST_CHECK bool keys_list(struct arena *arena, api_key_list *keys, struct error *err);

/* If that cannot be found out, the key counts as revoked. */
bool key_exists(const char *id);

/* These three fail with the code ENOENT if there is no such key. `sha256` is the hash of a key's text. */
MUST_CHECK bool key_read(const char *id, struct api_key *key, struct error *err);
MUST_CHECK bool key_find_by_hash(const char *sha256, struct api_key *key, struct error *err);

/* The secret passes through no memory but `secret`. */
MUST_CHECK bool key_read_secret(const char *id, struct key_secret *secret, struct error *err);
