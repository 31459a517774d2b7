/* The environment: a variable passes if its name is allowed or its value is plain, and it holds no evident
 * credential. */
#include "spec/enforce/rules.h"

#include "base/text.h"
#include "spec/enforce/plain_values.h"

#include <fnmatch.h>
#include <string.h>

#define TOKEN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum { MAX_NAMES_SHOWN = 30 };

/* How issuers mark their tokens, and the least that follows the mark. */
static const struct {
    const char *prefix;
    size_t tail;
} token_forms[] = {
    {"AKIA", 16},  {"ASIA", 16},     {"AIza", 30}, {"ya29.", 20},       {"ghp_", 20},     {"gho_", 20},
    {"ghs_", 20},  {"ghu_", 20},     {"ghr_", 20}, {"github_pat_", 20}, {"glpat-", 16},   {"xoxb-", 16},
    {"xoxp-", 16}, {"xoxa-", 16},    {"sk-", 20},  {"sk_live_", 16},    {"rk_live_", 16}, {"hf_", 30},
    {"npm_", 30},  {"pypi-AgE", 20}, {"hvs.", 20}, {"Bearer ", 16},
};

static bool starts_with_token(const char *word)
{
    FOR_EACH_IN_ARRAY (form, token_forms)
        if (text_starts_with(word, form->prefix) &&
            strspn(word + strlen(form->prefix), TOKEN_CHARACTERS) >= form->tail)
            return true;

    /* A JSON web token is base64 of a JSON object, a dot, and base64 of another. */
    return text_starts_with(word, "eyJ") && text_starts_with(word + strspn(word, TOKEN_CHARACTERS), ".eyJ");
}

static bool holds_url_password(const char *value)
{
    for (const char *scheme = strstr(value, "://"); scheme; scheme = strstr(scheme + 3, "://")) {
        const char *authority = scheme + 3;
        const char *at = memrchr(authority, '@', strcspn(authority, "/ "));

        if (at && memchr(authority, ':', (size_t)(at - authority)))
            return true;
    }
    return false;
}

bool looks_like_credential(const char *value)
{
    if (strstr(value, "PRIVATE KEY-----") || strstr(value, "PRIVATE KEY BLOCK-----") ||
        holds_url_password(value))
        return true;
    for (const char *word = value; *word; word += strcspn(word, TOKEN_CHARACTERS)) {
        if (starts_with_token(word))
            return true;
        word += strspn(word, TOKEN_CHARACTERS);
    }
    return false;
}

static bool is_allowed(struct enforcement *e, const char *name, const char *value)
{
    if (text_starts_with(name, "RUNCAGE_"))
        return false;
    FOR_EACH (pattern, e->profile->env_allow)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return e->profile->env_plain_values && is_plain_variable(e, name, value);
}

/* The kubelet describes each Service of the namespace, and always the API server's. */
static bool describes_service(const char *entry)
{
    static const char *const patterns[] = {
        "*_SERVICE_HOST=[0-9]*",   "*_SERVICE_HOST=f[cd]*:*", "*_SERVICE_PORT=[0-9]*",
        "*_SERVICE_PORT_*=[0-9]*", "*_PORT=tcp://*",          "*_PORT=udp://*",
        "*_PORT=sctp://*",         "*_PORT_[0-9]*_TCP[_=]*",  "*_PORT_[0-9]*_UDP[_=]*",
        "*_PORT_[0-9]*_SCTP[_=]*",
    };

    FOR_EACH_IN_ARRAY (pattern, patterns)
        if (fnmatch(*pattern, entry, 0) == 0)
            return true;
    return false;
}

static void note_withheld(struct enforcement *e, string_list names)
{
    const size_t more = names.count > MAX_NAMES_SHOWN ? names.count - MAX_NAMES_SHOWN : 0;

    if (names.count == 0 || e->plan->idle)
        return;
    names.count -= more;
    LIST_PUSH(e->arena, e->verdict->plan.process.notices,
              arena_format(e->arena, "withheld the variable%s %s%s (env.allow)", names.count > 1 ? "s" : "",
                           strings_join(e->arena, names, ", "),
                           more > 0 ? arena_format(e->arena, " and %zu more", more) : ""));
}

void enforce_environment(struct enforcement *e)
{
    string_list kept = {0};
    string_list news = {0};
    const string_list dropped_before = e->verdict->plan.process.dropped_env;
    const string_list given = environment_without_repeats(e->arena, e->process->env);
    const bool from_podman = text_equal(environment_find(given, "container"), "podman");
    const bool from_kubelet = environment_find(given, "KUBERNETES_SERVICE_HOST") != NULL;

    LIST_DETACH(e->arena, e->verdict->plan.process.dropped_env);
    FOR_EACH (entry, given) {
        const size_t length = strcspn(*entry, "=");
        const char *name = arena_strndup(e->arena, *entry, length);
        const bool allowed = is_allowed(e, name, *entry + length + 1);

        if (allowed && !looks_like_credential(*entry + length + 1)) {
            LIST_PUSH(e->arena, kept, *entry);
            continue;
        }
        /* The names are shown inside and kept in the audit log. */
        if (looks_like_credential(name))
            name = "(hidden)";
        decide(e, "dropped", "env", name, "env.allow", allowed ? "its value looks like a credential" : NULL);
        if (!strings_contain(dropped_before, name))
            LIST_PUSH(e->arena, e->verdict->plan.process.dropped_env, name);
        else if (strings_contain(e->verdict->plan.process.created_env, *entry))
            continue;

        /* Nobody has asked for what the engine adds to every container, so nobody misses it. */
        if (!(from_podman && (is_proxy_name(name) || text_equal(name, "container_uuid"))) &&
            !(from_kubelet && describes_service(*entry)))
            LIST_PUSH(e->arena, news, arena_format(e->arena, "%.60s", name));
    }
    e->process->env = kept;
    note_withheld(e, news);
}
