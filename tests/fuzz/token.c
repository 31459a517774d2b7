/* What the launcher is shown to open a sandbox: a token, or, in an input that starts with "{", a signed link.
 * Only the right token may be accepted, and only for its own sandbox and purpose. */
#include "tests/fuzz/support/fuzz.h"

#include "cmd/api/launcher.h"
#include "cmd/launcher/credentials.h"

#include <errno.h>

MUTATE_AS_JSON

#define KEY_ID "0123456789abcdef"
#define SANDBOX "abcdefghij0123456789"

/* These three stand in for the key store. */
bool key_read(const char *id, struct api_key *key, struct error *error)
{
    *key = (struct api_key){KEY_ID, "tenant", "agent"};
    error->code = ENOENT;
    return text_equal(id, KEY_ID);
}

bool key_find_by_hash(const char *sha256, struct api_key *key, struct error *error)
{
    return key_read(sha256, key, error);
}

bool key_read_secret(const char *id, struct key_secret *secret, struct error *error)
{
    *secret = (struct key_secret){"made-up"};
    return key_read(id, &(struct api_key){0}, error);
}

static bool opens(enum credential_kind kind, const char *shown, const char *sandbox)
{
    const struct api_credential credential = credential_of(kind, shown);

    return credential_check(&credential, sandbox, &(struct caller){0}, &err);
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    struct signed_link link = {0};
    struct token right;

    require(token_derive(&(struct api_key){KEY_ID}, CREDENTIAL_ACCESS_TOKEN, SANDBOX, &right, &err));
    if (schema_parse(arena, "the link", input, &signed_link_schema, &link, &err))
        require(!link_is_signed_by(&link, &right));
    require(opens(CREDENTIAL_ACCESS_TOKEN, input.data, SANDBOX) == text_equal(input.data, right.text));
    require(opens(CREDENTIAL_ACCESS_TOKEN, right.text, input.data) == text_equal(input.data, SANDBOX));
    require(opens(CREDENTIAL_ACCESS_TOKEN, right.text, SANDBOX) &&
            !opens(CREDENTIAL_TRAFFIC_TOKEN, right.text, SANDBOX));
    require(!opens(CREDENTIAL_KEY, input.data, SANDBOX));
}
