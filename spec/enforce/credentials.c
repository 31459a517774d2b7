/* Recognises evident credentials by their format. */
#include "spec/enforce/rules.h"

#include "base/text.h"

#include <string.h>

#define TOKEN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

/* The prefixes with which issuers mark their tokens, each with the least number of characters that follow
 * it. */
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
