#include "cmd/launcher/credentials.h"

#include "base/text.h"
#include "libcontainer-c/session/lasting.h"

#include <errno.h>
#include <inttypes.h>
#include <nettle/base16.h>
#include <nettle/base64.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <nettle/version.h>
#include <string.h>

#define SIGNATURE_PREFIX "v1_"

_Static_assert(TOKEN_LENGTH == KEY_ID_LENGTH + 2 * SHA256_DIGEST_SIZE, "a token is a key's ID and an HMAC");

static uint64_t tenant_number(const char *kind, const char *name)
{
    struct hasher hasher = hasher_begin();
    uint8_t hash[SHA256_DIGEST_SIZE];
    uint64_t number = 0;

    hasher_add_text(&hasher, kind);
    hasher_add_text(&hasher, name);
    hash_finish(&nettle_sha256, &hasher.context, hash);
    memcpy(&number, hash, sizeof number);
    return number | UINT64_C(1) << 63;
}

struct caller caller_of_key(const struct api_key *key)
{
    return (struct caller){tenant_number("tenant", key->tenant), *key};
}

struct caller caller_visiting(const char *tenant)
{
    return (struct caller){.tenant = tenant_number("visitors", tenant)};
}

const char *caller_principal(struct arena *arena, const struct caller *caller)
{
    return *caller->key.id ? lasting_principal(arena, caller->key.tenant)
                           : arena_format(arena, "uid:%" PRIu64, caller->tenant);
}

bool token_derive(const struct api_key *key, enum credential_kind kind, const char *sandbox,
                  struct token *token, struct error *err)
{
    const char *purpose = kind == CREDENTIAL_ACCESS_TOKEN ? "access:" : "traffic:";
    uint8_t mac[SHA256_DIGEST_SIZE];
    struct hmac_sha256_ctx context;
    struct key_secret secret;

    if (!key_read_secret(key->id, &secret, err))
        return false;
    hmac_sha256_set_key(&context, sizeof secret.bytes, secret.bytes);
    hmac_sha256_update(&context, strlen(purpose), (const uint8_t *)purpose);
    hmac_sha256_update(&context, strlen(sandbox), (const uint8_t *)sandbox);
#if NETTLE_VERSION_MAJOR >= 4
    hmac_sha256_digest(&context, mac);
#else
    hmac_sha256_digest(&context, sizeof mac, mac);
#endif
    *token = (struct token){0};
    memcpy(token->text, key->id, KEY_ID_LENGTH);
    base16_encode_update(token->text + KEY_ID_LENGTH, sizeof mac, mac);
    return true;
}

static bool check_token(const struct api_credential *credential, const char *sandbox, struct api_key *key,
                        struct error *err)
{
    char id[KEY_ID_LENGTH + 1] = "";
    struct token right;

    memcpy(id, credential->value.text, KEY_ID_LENGTH);
    if (!key_read(id, key, err) || !token_derive(key, credential->kind, sandbox, &right, err))
        return false;
    if (memeql_sec(&right, &credential->value, sizeof right))
        return true;
    fail(err, "the token is wrong");
    err->code = ENOENT;
    return false;
}

bool credential_check(const struct api_credential *credential, const char *sandbox, struct caller *caller,
                      struct error *err)
{
    struct api_key key;

    if (!(credential->kind == CREDENTIAL_KEY ? key_find_by_hash(credential->value.text, &key, err)
                                             : check_token(credential, sandbox, &key, err)))
        return false;
    *caller = caller_of_key(&key);
    return true;
}

/* E2B's SDKs sign "PATH:OPERATION:USER:TOKEN[:EXPIRY]" with a plain SHA-256, in base64 without padding. */
bool link_is_signed_by(const struct signed_link *link, const struct token *token)
{
    OWNED_ARENA arena = {0};
    const char *signed_text = arena_format(
        &arena, "%s:%s:%s:%s%s", link->path, link->writes ? "write" : "read", link->user ? link->user : "",
        token->text, link->expiry.set ? arena_format(&arena, ":%" PRId64, link->expiry.value) : "");
    char right[sizeof SIGNATURE_PREFIX + BASE64_ENCODE_RAW_LENGTH(SHA256_DIGEST_SIZE)] = SIGNATURE_PREFIX;
    struct hasher hasher = hasher_begin();
    uint8_t hash[SHA256_DIGEST_SIZE];

    hasher_add(&hasher, signed_text, strlen(signed_text));
    hash_finish(&nettle_sha256, &hasher.context, hash);
    base64_encode_raw(right + strlen(SIGNATURE_PREFIX), sizeof hash, hash);

    const size_t length = strcspn(right, "=");
    return strlen(link->signature) == length && memeql_sec(right, link->signature, length);
}

__attribute__((noinline)) void credentials_wipe_stack(void)
{
    char below[32768];

    explicit_bzero(below, sizeof below);
}
