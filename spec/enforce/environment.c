/* The environment: a variable passes if its name is allowed and its value is no evident credential. */
#include "spec/enforce/rules.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

#define TOKEN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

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

static bool name_is_allowed(const struct profile *profile, const char *name)
{
    if (text_starts_with(name, "RUNCAGE_"))
        return false;
    FOR_EACH (pattern, profile->env_allow)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}

void enforce_environment(struct enforcement *e)
{
    string_list kept = {0};
    const string_list dropped_before = e->plan->dropped_env;
    const string_list given = environment_without_repeats(e->arena, e->config->process->env);

    LIST_DETACH(e->arena, e->plan->dropped_env);
    FOR_EACH (entry, given) {
        const size_t length = strcspn(*entry, "=");
        const char *name = arena_strndup(e->arena, *entry, length);
        const bool allowed = name_is_allowed(e->profile, name);

        if (allowed && !looks_like_credential(*entry + length + 1)) {
            LIST_PUSH(e->arena, kept, *entry);
            continue;
        }
        /* The names are shown inside and kept in the audit log. */
        if (looks_like_credential(name))
            name = "(hidden)";
        if (!strings_contain(dropped_before, name))
            LIST_PUSH(e->arena, e->plan->dropped_env, name);
        decide(e, "dropped", "env", name, "env.allow", allowed ? "its value looks like a credential" : NULL);
    }
    e->config->process->env = kept;
}
