#include "spec/policy.h"

#include "base/text.h"
#include "spec/patterns.h"

#include <string.h>

enum { POLICY_VERSION = 1, MOST_PROFILES = 1000, MOST_ANCESTORS = 32 };
enum { LEAST_LOG_BYTES = 1024, DEFAULT_LOG_BYTES = 64 << 20 };

/* clang-format off */
static char built_in_text[] = JSON_TEXT({
    "default": {
        "enforce": true,
        "limits": {
            "cpus": 1, "memory": "512MiB", "pids": 128, "openFiles": 1024, "wallTime": "60s",
            "cpuTime": "none", "output": "10MiB", "scratch": "256MiB", "scratchFiles": 65536
        },
        "env": {
            "allow": [
                "PATH", "HOME", "HOSTNAME", "USER", "LOGNAME", "SHELL", "TERM", "COLORTERM", "NO_COLOR",
                "LANG", "LANGUAGE", "LC_*", "TZ", "TMPDIR", "container", "*_HOME", "*_VERSION",
                "*_NUM_THREADS", "LD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "PYTHONPATH",
                "PYTHONHOME", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONIOENCODING",
                "PYTHONHASHSEED", "VIRTUAL_ENV", "CONDA_PREFIX", "MPLBACKEND", "NODE_ENV", "NODE_PATH",
                "GOPATH", "GOROOT", "GOTOOLCHAIN", "CLASSPATH", "JOB_COMPLETION_INDEX", "TASK_*"
            ]
        },
        "mounts": {"mask": [".env", ".envrc", ".netrc", "_netrc", ".pgpass", ".pypirc", ".git-credentials"]},
        "artifacts": {"maxBytes": "64MiB", "maxFiles": 1000, "keep": "7d"},
        "microvm": {"bootTime": "60s"}
    },
    "agent": {
        "enforce": true,
        "root": "overlay",
        "outOfMemory": "process",
        "limits": {
            "cpus": 2, "memory": "4GiB", "pids": 1024, "openFiles": 65536, "wallTime": "8h",
            "output": "1GiB", "scratch": "2GiB"
        },
        "mounts": {"volumes": "all"}
    },
    "agent-gvisor": {"extends": "agent", "enforce": true, "backend": "gvisor"},
    "gvisor": {"enforce": true, "backend": "gvisor"},
    "microvm": {"enforce": true, "backend": "microvm"},
    "trusted": {"enforce": false, "backend": "native"}
});
/* clang-format on */

struct layers {
    struct arena *arena, *trees;
    struct policy *policy;
    const struct json *built_in;
    const struct json *written; /* may be NULL */
    struct error *err;
};

static const struct profile *find_profile(const struct policy *policy, const char *name)
{
    FOR_EACH (profile, policy->profiles)
        if (text_equal(profile->name, name))
            return profile;
    return NULL;
}

static bool check_extends(const struct layers *layers, const struct json *extends, size_t depth)
{
    if (!json_expect(extends, JSON_STRING, layers->err))
        return false;
    if (!json_member(layers->built_in, extends->text) && !json_member(layers->written, extends->text))
        return json_fail(extends, layers->err, "there is no profile \"%.80s\"", extends->text);
    if (depth >= MOST_ANCESTORS)
        return json_fail(extends, layers->err, "profiles extend each other in a circle, or more than %d deep",
                         MOST_ANCESTORS);
    return true;
}

static const char *key_in_any_case(const struct json *object, const char *name)
{
    for (const struct json *member = object ? object->first : NULL; member; member = member->next)
        if (strcasecmp(member->key, name) == 0)
            return member->key;
    return NULL;
}

/* A profile is its parent, then the built-in layer of its name, then the file's. */
static bool resolve(const struct layers *layers, const char *name, size_t depth, struct profile *profile)
{
    const struct profile *known = find_profile(layers->policy, name);
    const struct json *built_in = json_member(layers->built_in, name);
    const struct json *written = json_member(layers->written, name);
    const struct json *extends = json_member(json_member(written, "extends") ? written : built_in, "extends");
    const char *parent = text_equal(name, "default") ? NULL : "default";

    *profile = known ? *known : (struct profile){0};
    if (known)
        return true;
    if (extends && !check_extends(layers, extends, depth))
        return false;
    if ((extends || parent) && !resolve(layers, extends ? extends->text : parent, depth + 1, profile))
        return false;
    if (built_in && !profile_apply(layers->arena, profile, built_in, layers->err))
        return false;
    if (written && !profile_apply(layers->arena, profile, written, layers->err))
        return false;

    /* A profile may extend one that has a unique identity, and have none itself. */
    profile->extends_agent |= text_equal(name, "agent");
    if (profile->identity == IDENTITY_UNIQUE || profile->extends_agent)
        profile_grant_root_inside(profile);
    else if (!profile->lists_capabilities)
        profile->capabilities = 0;
    profile->name = name;
    if (built_in && !written && key_in_any_case(layers->written, name))
        profile->near_miss = key_in_any_case(layers->written, name);
    else if (text_equal(profile->near_miss, name))
        profile->near_miss = NULL;
    LIST_PUSH(layers->arena, layers->policy->profiles, *profile);
    return true;
}

static bool resolve_all(const struct layers *layers, const struct json *profiles)
{
    static const char name_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    struct profile profile;

    for (const struct json *member = profiles ? profiles->first : NULL; member; member = member->next) {
        if (!*member->key || strlen(member->key) > 64 || member->key[strspn(member->key, name_characters)])
            return json_fail(member, layers->err,
                             "a profile's name is 1 to 64 letters, digits, \".\", \"_\" and \"-\"");
        if (!resolve(layers, member->key, 0, &profile))
            return false;
    }
    return true;
}

static bool check_keys(const struct json *object, const char *const *known, struct error *err)
{
    if (!json_expect(object, JSON_OBJECT, err))
        return false;
    for (const struct json *member = object->first; member; member = member->next) {
        struct nearest nearest = {.word = member->key};

        for (const char *const *key = known; *key; key++)
            nearest_offer(&nearest, *key);
        if (!text_equal(nearest.name, member->key))
            return json_fail(member, err, "unknown key (did you mean \"%s\"?)", nearest.name);
    }
    return true;
}

static bool read_max_bytes(const struct json *value, struct audit_settings *audit, struct error *err)
{
    audit->max_bytes = NO_LIMIT;
    if (text_equal(value->text, "none") ||
        (value->text && quantity_parse(value->text, UNIT_BYTES, &audit->max_bytes) &&
         audit->max_bytes >= LEAST_LOG_BYTES))
        return true;
    return json_fail(value, err, "expected a size of 1KiB or more, such as \"64MiB\", or \"none\"");
}

/* A bare number is a count of files, so a duration needs its unit. */
static bool read_keep(const struct json *value, struct audit_settings *audit, struct error *err)
{
    uint64_t number = 0;

    if (text_equal(value->text, "none"))
        return true;

    const bool files = value->text && number_parse_u64(value->text, &number);
    if (!value->text ||
        !(files || (strpbrk(value->text, "smhd") && quantity_parse(value->text, UNIT_DURATION, &number))) ||
        number == 0 || number > INT64_MAX)
        return json_fail(
            value, err,
            "expected a number of files from 1 up, a duration such as \"30d\", or \"none\" for no limit");
    *(files ? &audit->keep_files : &audit->keep_ms) = SOME((int64_t)number);
    return true;
}

static bool read_audit_key(const struct json *member, struct audit_settings *audit, struct error *err)
{
    if (text_equal(member->key, "maxBytes"))
        return read_max_bytes(member, audit, err);
    if (text_equal(member->key, "keep"))
        return read_keep(member, audit, err);
    if (text_equal(member->key, "sync") || text_equal(member->key, "journal")) {
        *(text_equal(member->key, "sync") ? &audit->sync : &audit->journal) = member->truth;
        return json_expect(member, JSON_BOOL, err);
    }
    *(text_equal(member->key, "path") ? &audit->path : &audit->head) = member->text;
    return json_expect(member, JSON_STRING, err) &&
           (member->text[0] == '/' || json_fail(member, err, "must be an absolute path"));
}

static bool read_audit(const struct json *audit, struct policy *policy, struct error *err)
{
    if (!check_keys(audit, (const char *const[]){"path", "head", "sync", "journal", "maxBytes", "keep", NULL},
                    err))
        return false;
    for (const struct json *member = audit->first; member; member = member->next)
        if (!read_audit_key(member, &policy->audit, err))
            return false;
    return !text_equal(policy->audit.head, policy->audit.path) ||
           json_fail(json_member(audit, "head"), err, "must be another file than the log");
}

static bool check_version(const struct json *root, struct error *err)
{
    const struct json *version = json_member(root, "version");
    uint64_t number = 0;

    if (!version)
        return json_fail(root, err, "\"version\" is missing; add \"version\": %d", POLICY_VERSION);
    if (!json_expect(version, JSON_NUMBER, err))
        return false;
    if (!number_parse_u64(version->text, &number) || number != POLICY_VERSION)
        return json_fail(version, err, "this release reads version %d, not %.20s", POLICY_VERSION,
                         version->text);
    return true;
}

static bool read_file(struct layers *layers, const char *path, struct bytes text)
{
    const struct json *root = NULL;

    if (!json_parse_apart(layers->arena, layers->trees, path, text, JSON_LENIENT, &root, layers->err) ||
        !check_keys(root, (const char *const[]){"version", "profiles", "audit", NULL}, layers->err) ||
        !check_version(root, layers->err))
        return false;

    const struct json *audit = json_member(root, "audit");
    if (audit && !read_audit(audit, layers->policy, layers->err))
        return false;
    layers->written = json_member(root, "profiles");
    if (layers->written && layers->written->count > MOST_PROFILES)
        return json_fail(layers->written, layers->err, "more than %d profiles", MOST_PROFILES);
    return !layers->written || json_expect(layers->written, JSON_OBJECT, layers->err);
}

bool policy_parse(struct arena *arena, const char *path, struct bytes text, struct policy *policy,
                  struct error *err)
{
    const struct bytes built_in = {built_in_text, sizeof built_in_text - 1};
    const struct bytes hashed = path ? text : built_in;
    OWNED_ARENA trees = {0};
    struct layers layers = {.arena = arena, .trees = &trees, .policy = policy, .err = err};

    *policy = (struct policy){
        .path = path, .audit.max_bytes = DEFAULT_LOG_BYTES, .sha256 = digest_of(hashed.data, hashed.length)};
    return json_parse_apart(arena, &trees, "built-in profiles", built_in, JSON_STRICT, &layers.built_in,
                            err) &&
           (!path || read_file(&layers, path, text)) && resolve_all(&layers, layers.built_in) &&
           resolve_all(&layers, layers.written);
}

const struct profile *policy_profile(const struct policy *policy, const char *name, struct error *err)
{
    const struct profile *found = find_profile(policy, name);
    struct nearest nearest = {.word = name};

    /* Running on would leave out what the operator wrote, and applying it might widen a profile by surprise.
     */
    if (found && found->near_miss && strcasecmp(found->near_miss, name) == 0) {
        fail(err,
             "%s: the profile \"%s\" does not change the built-in \"%s\": rename it, or add \"%s\": {} if "
             "both are meant",
             policy->path, found->near_miss, name, name);
        return NULL;
    }
    if (found)
        return found;
    FOR_EACH (profile, policy->profiles)
        nearest_offer(&nearest, profile->name);
    fail(err, "there is no profile \"%.80s\" in %s (did you mean \"%s\"?)", name,
         policy->path ? policy->path : "the built-in policy", nearest.name);
    return NULL;
}

string_list policy_warnings(struct arena *arena, const struct policy *policy, const struct profile *profile)
{
    string_list warnings = patterns_warnings(arena, profile);

    if (profile->near_miss && profile->enforce)
        LIST_PUSH(arena, warnings,
                  arena_format(arena,
                               "nothing in \"%s\" applies to it, because built-in names are in lower case",
                               profile->near_miss));
    FOR_EACH (other, policy->profiles)
        if (text_equal(other->near_miss, profile->name) && strcasecmp(other->name, profile->name) == 0 &&
            other->backend != profile->backend)
            LIST_PUSH(arena, warnings,
                      arena_format(arena, "it runs on the %s back end, because it is not the built-in \"%s\"",
                                   name_of(backend_names, (int)profile->backend), other->name));
    return warnings;
}
