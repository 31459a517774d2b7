/* Reads and validates the `secrets` object of a profile. */
#include "spec/profile_read.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

static const struct name form_names[] = {
    {"file", SECRET_AS_FILE}, {"env", SECRET_AS_ENV}, {"header", SECRET_AS_HEADER}, {0}};

const struct schema secret_schema = {
    OBJECT_OF(struct secret, MEMBER(struct secret, "file", file, &schema_string, REQUIRED),
              MEMBER(struct secret, "as", as, ENUM_OF(form_names), REQUIRED),
              MEMBER(struct secret, "hosts", hosts, &schema_strings, OPTIONAL),
              MEMBER(struct secret, "header", header, &schema_string, OPTIONAL),
              MEMBER(struct secret, "format", format, &schema_string, OPTIONAL)),
};

static bool check_keys(const struct json *object, const struct secret *secret, struct error *err)
{
    JSON_FOR_EACH (key, object) {
        struct nearest nearest = {.word = key->key};

        for (const struct field *field = secret_schema.fields; field->key; field++)
            nearest_offer(&nearest, field->key);
        if (!text_equal(nearest.name, key->key))
            return json_fail(key, err, "unknown key (did you mean \"%s\"?)", nearest.name);
        if (secret->as != SECRET_AS_HEADER && !text_equal(key->key, "file") && !text_equal(key->key, "as"))
            return json_fail(key, err, "would have no effect, because \"as\" is not \"header\"");
    }
    return true;
}

static bool check_hosts(const struct json *object, struct error *err)
{
    const struct json *hosts = json_member(object, "hosts");

    if (!hosts || !hosts->first)
        return json_fail(object, err, "a header needs \"hosts\", such as [\"api.example.com:443\"]");
    JSON_FOR_EACH (host, hosts) {
        struct network_rule rule;
        struct error problem;

        if (!rule_parse(host->text, &rule, &problem))
            return json_fail(host, err, "%s", problem.message);
        if (rule.kind == RULE_RANGE)
            return json_fail(host, err, "a key is bound to a name, and not to an address");
    }
    return true;
}

/* These headers decide where a request goes or ends. Injecting a secret into one would change the request
 * after the gateway has checked it. */
static bool frames_request(const char *header)
{
    static const char *const names[] = {"Host",    "Content-Length", "Transfer-Encoding", "Connection",
                                        "Upgrade", "Expect",         "Trailer",           "TE"};

    return strings_match(STRINGS_OF(names), header, FNM_CASEFOLD);
}

static bool check_header(const struct json *object, struct secret *secret, struct error *err)
{
    static const char token[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";

    if (!secret->header)
        return json_fail(object, err, "\"header\" is missing; add one such as \"header\": \"Authorization\"");
    if (!*secret->header || secret->header[strspn(secret->header, token)] || frames_request(secret->header))
        return json_fail(json_member(object, "header"), err, "is no header that can carry a key");
    secret->format = secret->format ? secret->format : "{}";

    const char *place = strstr(secret->format, "{}");
    if (!place || strstr(place + 1, "{}") || !fits_in_header(secret->format, strlen(secret->format)))
        return json_fail(json_member(object, "format"), err,
                         "expected printable ASCII with \"{}\" in it once, such as \"Bearer {}\"");
    return check_hosts(object, err);
}

bool fits_in_header(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' || (unsigned char)text[i] > '~')
            return false;
    return true;
}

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
    if (!schema_decode(&secret_schema, member, secret, &decoding) || !check_keys(member, secret, err) ||
        (secret->as == SECRET_AS_HEADER && !check_header(member, secret, err)))
        return false;
    return secret->file[0] == '/' || json_fail(json_member(member, "file"), err, "must be an absolute path");
}

static bool rules_overlap(const char *one, const char *other)
{
    struct network_rule a;
    struct network_rule b;
    struct error checked_before;

    return rule_parse(one, &a, &checked_before) && rule_parse(other, &b, &checked_before) &&
           a.port == b.port &&
           ((a.kind == b.kind && text_equal(a.name.text, b.name.text)) ||
            (a.kind == RULE_WILDCARD && rule_covers_name(&a, &b.name)) ||
            (b.kind == RULE_WILDCARD && rule_covers_name(&b, &a.name)));
}

/* Two secrets may not set the same header for the same host, or their order would silently decide which one
 * is sent. */
static bool check_no_conflict(const struct json *member, const struct secret *secret, secret_list others,
                              struct error *err)
{
    FOR_EACH (other, others)
        FOR_EACH (theirs, other->hosts)
            FOR_EACH (ours, secret->hosts)
                if (strcasecmp(secret->header, other->header) == 0 && rules_overlap(*ours, *theirs))
                    return json_fail(member, err, "secret %s already sets %s for %s", other->name,
                                     other->header, *theirs);
    return true;
}

bool profile_read_secrets(struct arena *arena, const struct json *object, struct profile *profile,
                          struct problems *problems, struct error *err)
{
    const secret_list inherited = profile->secrets;

    if (!json_expect(object, JSON_OBJECT, err))
        return false;
    profile->secrets = (secret_list){0};
    FOR_EACH (secret, inherited)
        if (!json_member(object, secret->name))
            LIST_PUSH(arena, profile->secrets, *secret);
    JSON_FOR_EACH (member, object) {
        struct secret secret;

        if (read_secret(arena, member, &secret, err) &&
            check_no_conflict(member, &secret, profile->secrets, err))
            LIST_PUSH(arena, profile->secrets, secret);
        else if (!problems_note(problems, PROBLEM_ELSEWHERE, err))
            return false;
    }
    return true;
}

bool profile_has_header_secret(const struct profile *profile)
{
    FOR_EACH (secret, profile->secrets)
        if (secret->as == SECRET_AS_HEADER)
            return true;
    return false;
}

void profile_encode_secrets(const struct profile *profile, const char *key, struct json_writer *writer)
{
    schema_encode(MAP_OF(&secret_schema), &profile->secrets, key, writer);
}
