/* The built-in profiles, and the reader that lays a policy file over them. */
#include "spec/policy.h"

#include "base/text.h"
#include "spec/patterns.h"
#include "spec/profile_read.h"

#include <string.h>

enum { MAX_PROFILES = 1000, MAX_ANCESTORS = 32 };
enum { DEFAULT_LOG_BYTES = 64 << 20 };

/* clang-format off */
static char built_in_text[] = JSON_TEXT({
    "default": {
        "enforce": true,
        "limits": {
            "cpus": 1, "memory": "512MiB", "pids": 128, "openFiles": 1024, "wallTime": "60s",
            "cpuTime": "none", "output": "10MiB", "scratch": "256MiB", "scratchFiles": 65536,
            "sandboxes": 100, "storage": "20GiB"
        },
        "env": {
            "allow": [
                "PATH", "HOME", "HOSTNAME", "USER", "LOGNAME", "SHELL", "TERM", "COLORTERM", "NO_COLOR",
                "LANG", "LANGUAGE", "LC_*", "TZ", "TMPDIR", "container", "*_HOME", "*_VERSION",
                "*_NUM_THREADS", "LD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "PYTHONPATH",
                "PYTHONHOME", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONIOENCODING",
                "PYTHONHASHSEED", "VIRTUAL_ENV", "CONDA_PREFIX", "MPLBACKEND", "NODE_ENV", "NODE_PATH",
                "GOPATH", "GOROOT", "GOTOOLCHAIN", "CLASSPATH", "JOB_COMPLETION_INDEX", "TASK_*",
                "DEBIAN_FRONTEND", "DEBCONF_NONINTERACTIVE_SEEN", "EDITOR", "PAGER", "BASH_ENV", "PS1",
                "XDG_*_DIR", "XDG_*_DIRS", "DISPLAY", "SOURCE_DATE_EPOCH", "GIT_AUTHOR_*", "GIT_COMMITTER_*",
                "CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKEFLAGS", "CPATH",
                "LIBRARY_PATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH",
                "PYTHON_SHA256", "PYTHON_GET_PIP_*", "PYTHONWARNINGS", "PYTEST_ADDOPTS",
                "PIP_ROOT_USER_ACTION", "UV_LINK_MODE", "UV_PYTHON", "DJANGO_SETTINGS_MODULE",
                "CONDA_DEFAULT_ENV", "CONDA_DIR", "MAMBA_ROOT_PREFIX", "MAMBA_USER", "ENV_NAME", "NB_USER",
                "NODE_OPTIONS", "NPM_CONFIG_LOGLEVEL",
                "GOFLAGS", "GOOS", "GOARCH", "GO111MODULE", "RUSTFLAGS", "RUSTUP_TOOLCHAIN", "RUST_BACKTRACE",
                "RUST_LOG", "CARGO_TERM_COLOR",
                "MAVEN_CONFIG", "ASPNETCORE_URLS", "ASPNETCORE_ENVIRONMENT", "NUGET_XMLDOC_MODE",
                "DOTNET_ROLL_FORWARD", "POWERSHELL_DISTRIBUTION_CHANNEL",
                "RUBY_DOWNLOAD_*", "BUNDLE_APP_CONFIG", "RAILS_ENV", "RACK_ENV", "PHPIZE_DEPS", "PHP_*FLAGS",
                "PHP_URL", "PHP_ASC_URL", "PHP_SHA256",
                "*_MAJOR", "*PKG_RELEASE", "NJS_RELEASE", "PGDATA", "PGHOST", "PGUSER", "PGDATABASE",
                "POSTGRES_USER", "POSTGRES_DB", "MYSQL_USER", "MYSQL_DATABASE", "REDIS_DOWNLOAD_*",
                "CUDA_VISIBLE_DEVICES", "NVARCH", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES",
                "NVIDIA_REQUIRE_*", "NVIDIA_PRODUCT_NAME", "NV_*_PACKAGE*", "TORCH_CUDA_ARCH_LIST"
            ],
            "plainValues": true
        },
        "mounts": {"mask": [".env", ".envrc", ".netrc", "_netrc", ".pgpass", ".pypirc", ".git-credentials"]},
        "artifacts": {"maxBytes": "64MiB", "maxFiles": 1000, "keep": "7d"},
        "microvm": {"bootTime": "60s"}
    },
    "agent": {
        "enforce": true,
        "root": "overlay",
        "outOfMemory": "process",
        "sudo": true,
        "limits": {
            "cpus": 2, "memory": "4GiB", "pids": 1024, "openFiles": 65536, "wallTime": "8h",
            "output": "1GiB", "scratch": "10GiB", "scratchFiles": 1000000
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
    struct problems *problems;  /* NULL to stop at the first mistake */
    struct error *err;
};

/* Both record the mistake that is in `err`, and return whether reading should continue. The second also marks
 * the audit settings as unreliable. */
static bool note_problem(const struct layers *layers)
{
    return problems_note(layers->problems, PROBLEM_MAY_AFFECT_ARTIFACTS, layers->err);
}

static bool note_audit_problem(const struct layers *layers)
{
    if (layers->problems)
        layers->problems->audit_in_doubt = true;
    return note_problem(layers);
}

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
    if (depth >= MAX_ANCESTORS)
        return json_fail(extends, layers->err, "profiles extend each other in a circle, or more than %d deep",
                         MAX_ANCESTORS);
    return true;
}

static const char *key_in_any_case(const struct json *object, const char *name)
{
    JSON_FOR_EACH (member, object)
        if (strcasecmp(member->key, name) == 0)
            return member->key;
    return NULL;
}

/* Builds a profile from three layers: its parent, the built-in profile of its name, and the file's profile of
 * its name. */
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
    if (extends && check_extends(layers, extends, depth))
        parent = extends->text;
    else if (extends && !note_problem(layers))
        return false;
    if (parent && !resolve(layers, parent, depth + 1, profile))
        return false;
    if (built_in && !profile_apply(layers->arena, profile, built_in, layers->err))
        return false;
    if (written && !profile_read(layers->arena, profile, written, layers->problems, layers->err))
        return false;

    /* Default capabilities are recomputed and not inherited. A profile without a unique identity may extend
     * one that has it, and must not keep the capabilities that came with it. */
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

    JSON_FOR_EACH (member, profiles) {
        if (!*member->key || strlen(member->key) > 64 || member->key[strspn(member->key, name_characters)]) {
            json_error(member, layers->err,
                       "a profile's name is 1 to 64 letters, digits, \".\", \"_\" and \"-\"");
            if (!problems_note(layers->problems, PROBLEM_ELSEWHERE, layers->err))
                return false;
        }
        if (!resolve(layers, member->key, 0, &profile))
            return false;
    }
    return true;
}

static bool check_key(const struct json *member, const char *const *known, struct error *err)
{
    struct nearest nearest = {.word = member->key};

    for (const char *const *key = known; *key; key++)
        nearest_offer(&nearest, *key);
    if (!text_equal(nearest.name, member->key))
        return json_fail(member, err, "unknown key (did you mean \"%s\"?)", nearest.name);

    const struct json *first = json_member(member->parent, member->key);
    return first == member || json_fail(member, err, "repeated key (first on line %u)", first->line);
}

static bool read_max_bytes(const struct json *value, struct audit_settings *audit, struct error *err)
{
    audit->max_bytes = NO_LIMIT;
    if (text_equal(value->text, "none") ||
        (value->text && quantity_parse(value->text, UNIT_BYTES, &audit->max_bytes) &&
         audit->max_bytes >= MIN_LOG_BYTES))
        return true;
    return json_fail(value, err, "expected a size of 1KiB or more, such as \"64MiB\", or \"none\"");
}

/* In `audit.keep` a bare number is a count of files, so a duration must have its unit. */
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

static bool read_audit(const struct layers *layers, const struct json *audit)
{
    static const char *const keys[] = {"path", "head", "sync", "journal", "maxBytes", "keep", NULL};
    struct audit_settings *settings = &layers->policy->audit;
    struct error *err = layers->err;

    if (!json_expect(audit, JSON_OBJECT, err))
        return note_audit_problem(layers);
    JSON_FOR_EACH (member, audit)
        if (!(check_key(member, keys, err) && read_audit_key(member, settings, err)) &&
            !note_audit_problem(layers))
            return false;
    if (!text_equal(settings->head, settings->path))
        return true;
    json_error(json_member(audit, "head"), err, "must be another file than the log");
    return note_audit_problem(layers);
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

static bool read_top_level(struct layers *layers, const struct json *root)
{
    static const char *const keys[] = {"version", "profiles", "audit", "$schema", NULL};
    const struct json *audit = json_member(root, "audit");
    const struct json *profiles = json_member(root, "profiles");
    const struct json *schema = json_member(root, "$schema");
    struct error *err = layers->err;

    if (!json_expect(root, JSON_OBJECT, err))
        return note_audit_problem(layers);
    JSON_FOR_EACH (member, root)
        if (!check_key(member, keys, err) && !note_audit_problem(layers))
            return false;
    if ((!check_version(root, err) && !note_audit_problem(layers)) || (audit && !read_audit(layers, audit)) ||
        (schema && !json_expect(schema, JSON_STRING, err) && !note_problem(layers)))
        return false;
    if (profiles && (!json_expect(profiles, JSON_OBJECT, err) ||
                     (profiles->count > MAX_PROFILES &&
                      !json_fail(profiles, err, "more than %d profiles", MAX_PROFILES))))
        return note_problem(layers);
    layers->written = profiles;
    return true;
}

/* Recovers the audit settings from a file with a syntax error. `start` is the tree that was parsed before the
 * error. The settings are reliable if the "audit" object was complete by then, or if the file never mentions
 * one. */
static bool read_audit_alone(const struct layers *layers, const struct json *start, struct bytes text)
{
    const struct json *audit = json_member(start, "audit");

    if (audit && audit->next)
        return note_problem(layers) && read_audit(layers, audit);
    return start && !memmem(text.data, text.length, "audit", strlen("audit")) ? note_problem(layers)
                                                                              : note_audit_problem(layers);
}

static bool read_file(struct layers *layers, const char *path, struct bytes text)
{
    const struct json *root = NULL;

    if (json_parse_apart(layers->arena, layers->trees, path, text, JSON_LENIENT, &root, layers->err))
        return read_top_level(layers, root);
    if (!note_problem(layers))
        return false;
    return json_parse_apart(layers->arena, layers->trees, path, text, JSON_WITH_REPEATS, &root, layers->err)
               ? read_top_level(layers, root)
               : read_audit_alone(layers, root, text);
}

static bool read_policy(struct arena *arena, const char *path, struct bytes text, struct policy *policy,
                        struct problems *problems, struct error *err)
{
    const struct bytes built_in = {built_in_text, sizeof built_in_text - 1};
    const struct bytes hashed = path ? text : built_in;
    OWNED_ARENA trees = {0};
    struct layers layers = {
        .arena = arena, .trees = &trees, .policy = policy, .problems = problems, .err = err};

    *policy = (struct policy){
        .path = path, .audit.max_bytes = DEFAULT_LOG_BYTES, .sha256 = digest_of(hashed.data, hashed.length)};
    return json_parse_apart(arena, &trees, "built-in profiles", built_in, JSON_STRICT, &layers.built_in,
                            err) &&
           (!path || read_file(&layers, path, text)) && resolve_all(&layers, layers.built_in) &&
           resolve_all(&layers, layers.written);
}

bool policy_parse(struct arena *arena, const char *path, struct bytes text, struct policy *policy,
                  struct error *err)
{
    return read_policy(arena, path, text, policy, NULL, err);
}

void policy_examine(struct arena *arena, const char *path, struct bytes text, struct policy *policy,
                    struct problems *problems)
{
    struct error err;

    if (!read_policy(arena, path, text, policy, problems, &err))
        (void)!problems_note(problems, PROBLEM_MAY_AFFECT_ARTIFACTS, &err);
}

const struct profile *policy_profile(const struct policy *policy, const char *name, struct error *err)
{
    const struct profile *found = find_profile(policy, name);
    struct nearest nearest = {.word = name};

    /* The file has, say, "Default" where "default" was probably meant. Ignoring that profile would drop the
     * operator's rules, and applying it could widen the built-in one unexpectedly, so it is an error. */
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
