/* The `secrets` object of a profile. */
#include "spec/profile.h"

#include "base/text.h"

#include <string.h>

static const struct name form_names[] = {
    {"file", SECRET_AS_FILE}, {"env", SECRET_AS_ENV}, {"header", SECRET_AS_HEADER}, {0}};

static const struct shape secret_shape = {
    OBJECT_OF(struct secret, MEMBER(struct secret, "file", file, &shape_string, REQUIRED),
              MEMBER(struct secret, "as", as, ENUM_OF(form_names), REQUIRED)),
};

static bool read_secret(struct arena *arena, const struct json *member, struct secret *secret,
                        struct error *err)
{
    static const char name_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    struct decoding decoding = {.arena = arena, .err = err};

    *secret = (struct secret){.name = member->key};
    if (!*member->key || member->key[0] == '.' || strlen(member->key) > 128 ||
        member->key[strspn(member->key, name_characters)])
        return json_fail(member, err,
                         "a secret's name is up to 128 letters, digits, \"_\", \"-\" and \".\", and does not "
                         "start with a dot");
    if (!shape_decode(&secret_shape, member, secret, &decoding))
        return false;
    for (const struct json *key = member->first; key && secret->as != SECRET_AS_HEADER; key = key->next)
        if (!text_equal(key->key, "file") && !text_equal(key->key, "as"))
            return json_fail(key, err, "unknown key (a secret has \"file\" and \"as\")");
    return secret->file[0] == '/' || json_fail(json_member(member, "file"), err, "must be an absolute path");
}

bool profile_read_secrets(struct arena *arena, const struct json *object, struct profile *profile,
                          struct error *err)
{
    const secret_list inherited = profile->secrets;

    if (!json_expect(object, JSON_OBJECT, err))
        return false;
    profile->secrets = (secret_list){0};
    FOR_EACH (secret, inherited)
        if (!json_member(object, secret->name))
            LIST_PUSH(arena, profile->secrets, *secret);
    for (const struct json *member = object->first; member; member = member->next) {
        struct secret secret;

        if (!read_secret(arena, member, &secret, err))
            return false;
        if (secret.as == SECRET_AS_HEADER)
            profile->unavailable_key = arena_format(arena, "secrets.%s.as", secret.name);
        LIST_PUSH(arena, profile->secrets, secret);
    }
    return true;
}

void profile_encode_secrets(const struct profile *profile, const char *key, struct json_writer *writer)
{
    shape_encode(MAP_OF(&secret_shape), &profile->secrets, key, writer);
}
