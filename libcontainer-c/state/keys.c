#include "libcontainer-c/state/keys.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/audit/chain.h"

#include <errno.h>
#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/memops.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define TENANT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { KEY_RANDOM_BYTES = 20, MAX_KEY_FILE_BYTES = 4096 };

struct key_file {
    uint32_t version;
    const char *tenant, *profile, *created;

    /* The hash of the key's hash. The api program proves a key by its hash, so that must not be stored. The
     * key's ID is the beginning of this. */
    const char *verifier;
};

#define SAVED(key, member, schema) MEMBER(struct key_file, key, member, schema, REQUIRED)
static const struct schema key_file_schema = {
    OBJECT_OF(struct key_file, SAVED("version", version, &schema_u32),
              SAVED("tenant", tenant, &schema_string), SAVED("profile", profile, &schema_string),
              SAVED("created", created, &schema_string), SAVED("verifier", verifier, &schema_string)),
};

struct key_path {
    char text[sizeof KEY_STORE + KEY_ID_LENGTH + sizeof "/.secret"];
};

static struct key_path path_of(const char *id, const char *suffix)
{
    struct key_path path;

    text_format(path.text, sizeof path.text, KEY_STORE "/%s%s", id, suffix);
    return path;
}

static bool no_such_key(struct error *err)
{
    fail(err, "there is no such key");
    err->code = ENOENT;
    return false;
}

static bool is_key_id(const char *text)
{
    return strspn(text, "0123456789abcdef") == KEY_ID_LENGTH && !text[KEY_ID_LENGTH];
}

static void describe(const struct key_file *file, struct api_key *key)
{
    *key = (struct api_key){0};
    text_format(key->id, sizeof key->id, "%s", file->verifier);
    text_format(key->tenant, sizeof key->tenant, "%s", file->tenant);
    text_format(key->profile, sizeof key->profile, "%s", file->profile);
    text_format(key->created.text, sizeof key->created.text, "%s", file->created);
}

static bool read_file(struct arena *arena, const char *id, struct key_file *file, struct error *err)
{
    const struct key_path path = path_of(id, ".json");
    struct bytes text;

    if (!is_key_id(id))
        return no_such_key(err);
    if (!file_read(arena, AT_FDCWD, path.text, MAX_KEY_FILE_BYTES, &text, err))
        return err->code == ENOENT && no_such_key(err);
    if (!schema_parse(arena, path.text, text, &key_file_schema, file, err))
        return false;
    if (file->version > KEY_VERSION)
        return fail(err, "%s is from a later release of runcage", path.text);
    return (strlen(file->verifier) + 1 == sizeof(struct digest) && text_starts_with(file->verifier, id)) ||
           fail(err, "%s is damaged", path.text);
}

bool key_exists(const char *id)
{
    return access(path_of(id, ".json").text, F_OK) == 0;
}

bool key_read(const char *id, struct api_key *key, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct key_file file;

    if (!read_file(&arena, id, &file, err))
        return false;
    describe(&file, key);
    return true;
}

bool key_find_by_hash(const char *sha256, struct api_key *key, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct digest verifier = digest_of(sha256, strlen(sha256));
    struct key_file file;

    if (!read_file(&arena, arena_strndup(&arena, verifier.hex, KEY_ID_LENGTH), &file, err))
        return false;
    if (!memeql_sec(file.verifier, verifier.hex, sizeof verifier.hex))
        return no_such_key(err);
    describe(&file, key);
    return true;
}

bool key_read_secret(const char *id, struct key_secret *secret, struct error *err)
{
    if (!is_key_id(id))
        return no_such_key(err);

    const struct key_path path = path_of(id, ".secret");
    OWNED_FD file = open(path.text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail_errno(err, "open %s", path.text);
    return read(file, secret, sizeof *secret) == sizeof *secret || fail(err, "%s is damaged", path.text);
}

static int oldest_first(const void *a, const void *b)
{
    return strcmp(((const struct api_key *)a)->created.text, ((const struct api_key *)b)->created.text);
}

bool keys_list(struct arena *arena, api_key_list *keys, struct error *err)
{
    string_list names = {0};
    struct api_key key;

    *keys = (api_key_list){0};
    if (!directory_list(arena, AT_FDCWD, KEY_STORE, LIST_ALL, &names, err))
        return err->code == ENOENT;
    FOR_EACH (name, names) {
        if (!text_ends_with(*name, ".json"))
            continue;
        if (key_read(arena_strndup(arena, *name, strlen(*name) - strlen(".json")), &key, err))
            LIST_PUSH(arena, *keys, key);
        else if (err->code != ENOENT)
            return false;
    }
    if (keys->count > 1)
        qsort(keys->items, keys->count, sizeof *keys->items, oldest_first);
    return true;
}

struct key_event {
    const char *name;
    const struct api_key *key;
};

static void put_event(const void *subject, struct json_writer *writer)
{
    const struct key_event *event = subject;

    json_put_string(writer, "event", event->name);
    json_put_string(writer, "keyId", event->key->id);
    json_put_string(writer, "tenant", event->key->tenant);
    json_put_string(writer, "profile", event->key->profile);
}

static bool log_event(const struct audit_settings *log, struct key_event event, struct error *err)
{
    OWNED_ARENA arena = {0};

    return chain_append(&arena, log, RECORD_VERSION, put_event, &event, &(struct bytes){0}, err);
}

bool key_log_revocation(const struct audit_settings *log, const struct api_key *key, struct error *err)
{
    return log_event(log, (struct key_event){"key-revoked", key}, err);
}

static bool sync_path(const char *path, struct error *err)
{
    OWNED_FD file = open(path, O_RDONLY | O_CLOEXEC);

    return (file >= 0 && fsync(file) == 0) || fail_errno(err, "write %s", path);
}

static bool save(struct key_path path, struct bytes content, struct error *err)
{
    return file_replace(AT_FDCWD, path.text, content.data, content.length, 0600, err) &&
           sync_path(path.text, err) && sync_path(KEY_STORE, err);
}

bool key_remove(const struct api_key *key, struct error *err)
{
    if (unlink(path_of(key->id, ".json").text) < 0 && errno != ENOENT)
        return fail_errno(err, "remove key %s", key->id);
    (void)unlink(path_of(key->id, ".secret").text);
    return sync_path(KEY_STORE, err);
}

static bool check_names(const char *tenant, const char *profile, struct error *err)
{
    if (!*tenant || tenant[strspn(tenant, TENANT_CHARACTERS)] || strlen(tenant) > MAX_KEY_NAME_BYTES)
        return fail(err, "a tenant's name has 1 to %d letters, digits, \".\", \"_\" and \"-\"",
                    MAX_KEY_NAME_BYTES);
    return strlen(profile) <= MAX_KEY_NAME_BYTES ||
           fail(err, "the name of a key's profile has at most %d bytes", MAX_KEY_NAME_BYTES);
}

/* The record is logged first, so that no key is ever valid without one. */
const char *key_create(struct arena *arena, const struct audit_settings *log, const char *tenant,
                       const char *profile, struct api_key *key, struct error *err)
{
    uint8_t random[KEY_RANDOM_BYTES + KEY_SECRET_BYTES];
    char digits[2 * KEY_RANDOM_BYTES + 1] = "";

    if (!check_names(tenant, profile, err) || !directory_make(KEY_STORE, 0700, err) ||
        !(getrandom(random, sizeof random, 0) == sizeof random || fail_errno(err, "make a key")))
        return NULL;
    base16_encode_update(digits, KEY_RANDOM_BYTES, random);

    const char *text = arena_format(arena, "e2b_%s", digits);
    const struct digest hash = digest_of(text, strlen(text));
    const struct digest verifier = digest_of(hash.hex, strlen(hash.hex));
    const struct timestamp now = clock_timestamp();
    const struct key_file file = {KEY_VERSION, tenant, profile, now.text, verifier.hex};

    describe(&file, key);
    if (log_event(log, (struct key_event){"key-created", key}, err) &&
        save(path_of(key->id, ".secret"), (struct bytes){(char *)random + KEY_RANDOM_BYTES, KEY_SECRET_BYTES},
             err) &&
        save(path_of(key->id, ".json"), schema_format(arena, &key_file_schema, &file), err))
        return text;
    (void)!key_remove(key, &(struct error){0});
    return NULL;
}
