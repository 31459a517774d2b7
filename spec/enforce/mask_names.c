/* The names under which people and programs keep secrets, and what to look for in each. */
#include "spec/masks.h"

#include "base/path.h"
#include "base/text.h"
#include "spec/secret_text.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

/* The first row that matches decides. Names that are masked whatever their content come from the policy key
 * mounts.mask. */
static const struct {
    const char *pattern;
    enum mask_rule rule;
} known_names[] = {
    {".env*[._-]dist", MASK_IF_TOKEN},
    {".env*default*", MASK_IF_SETTING},
    {".env*example*", MASK_IF_TOKEN},
    {".env*sample*", MASK_IF_TOKEN},
    {".env*schema*", MASK_IF_TOKEN},
    {".env*template*", MASK_IF_TOKEN},
    {".env*.tmpl", MASK_IF_TOKEN},
    {".env*.tpl", MASK_IF_TOKEN},
    {".env.d.ts", MASK_IF_TOKEN},
    {"*example*.env", MASK_IF_TOKEN},
    {"*sample*.env", MASK_IF_TOKEN},
    {"*template*.env", MASK_IF_TOKEN},
    {"auth.json", MASK_IF_TOKEN},

    {".env[._~-]*", MASK_KNOWN_NAME},
    {".envrc[._~-]*", MASK_KNOWN_NAME},
    {"env.local", MASK_KNOWN_NAME},
    {"id_dsa", MASK_KNOWN_NAME},
    {"id_ecdsa", MASK_KNOWN_NAME},
    {"id_ecdsa_sk", MASK_KNOWN_NAME},
    {"id_ed25519", MASK_KNOWN_NAME},
    {"id_ed25519_sk", MASK_KNOWN_NAME},
    {"id_rsa", MASK_KNOWN_NAME},
    {"master.key", MASK_KNOWN_NAME},

    {".gitconfig", MASK_GIT_CONFIG},
    {".gitmodules", MASK_GIT_CONFIG},
    {".lfsconfig", MASK_GIT_CONFIG},

    {".Renviron", MASK_IF_SETTING},
    {".boto", MASK_IF_SETTING},
    {".condarc", MASK_IF_SETTING},
    {".credentials.json", MASK_IF_SETTING},
    {".dev.vars", MASK_IF_SETTING},
    {".dockercfg", MASK_IF_SETTING},
    {".flaskenv", MASK_IF_SETTING},
    {".my.cnf", MASK_IF_SETTING},
    {".npmrc", MASK_IF_SETTING},
    {".pg_service.conf", MASK_IF_SETTING},
    {".s3cfg", MASK_IF_SETTING},
    {".terraformrc", MASK_IF_SETTING},
    {".yarnrc", MASK_IF_SETTING},
    {".yarnrc.yml", MASK_IF_SETTING},
    {"*.env", MASK_IF_SETTING},
    {"*.tfstate", MASK_IF_SETTING},
    {"*.tfstate.backup", MASK_IF_SETTING},
    {"*.tfvars", MASK_IF_SETTING},
    {"client_secret*.json", MASK_IF_SETTING},
    {"credentials", MASK_IF_SETTING},
    {"credentials.json", MASK_IF_SETTING},
    {"credentials.toml", MASK_IF_SETTING},
    {"env.development", MASK_IF_SETTING},
    {"env.production", MASK_IF_SETTING},
    {"gradle.properties", MASK_IF_SETTING},
    {"kubeconfig", MASK_IF_SETTING},
    {"pip.conf", MASK_IF_SETTING},
    {"secrets.toml", MASK_IF_SETTING},
    {"settings.xml", MASK_IF_SETTING},

    {"*.asc", MASK_IF_KEY},
    {"*.key", MASK_IF_KEY},
    {"*.p8", MASK_IF_KEY},
    {"*.pem", MASK_IF_KEY},
    {"*.ppk", MASK_IF_KEY},
    {"*[_-]key", MASK_IF_KEY},
    {"*_ecdsa", MASK_IF_KEY},
    {"*_ed25519", MASK_IF_KEY},
    {"*_rsa", MASK_IF_KEY},
    {"*-adminsdk-*.json", MASK_IF_KEY},
    {"*[sS]ervice*[aA]ccount*.json", MASK_IF_KEY},
    {"id_dsa?*", MASK_IF_KEY},
    {"id_ecdsa?*", MASK_IF_KEY},
    {"id_ed25519?*", MASK_IF_KEY},
    {"id_rsa?*", MASK_IF_KEY},
};

static bool is_wildcard(char character)
{
    return character == '*' || character == '?' || character == '[' || character == ']' || character == '\\';
}

/* Every file name in a tree is tried against every pattern. Comparing the literal characters at both ends
 * first rejects nearly all pairs at a fraction of fnmatch's cost. */
static bool name_matches(const char *pattern, const char *name)
{
    if (!is_wildcard(*pattern) && *pattern != *name)
        return false;
    for (size_t left = strlen(pattern), rest = strlen(name); left > 0 && !is_wildcard(pattern[left - 1]);) {
        if (left > 1 && pattern[left - 2] == '\\')
            break;
        if (rest == 0 || pattern[--left] != name[--rest])
            return false;
    }
    return fnmatch(pattern, name, FNM_PATHNAME) == 0;
}

static bool matches_any(string_list patterns, const char *name)
{
    FOR_EACH (pattern, patterns)
        if (name_matches(*pattern, name))
            return true;
    return false;
}

bool is_masked_name(const struct profile *profile, const char *name)
{
    return matches_any(profile->mounts_mask, name) && !matches_any(profile->mounts_unmask, name);
}

bool is_in_credential_store(const char *path)
{
    char pattern[64];

    for (const char *const *store = credential_stores; *store; store++) {
        text_format(pattern, sizeof pattern, "**/%s", *store);
        if (path_matches(pattern, path))
            return true;
    }
    return false;
}

static bool is_credential_store(const char *directory, const char *name)
{
    char path[2 * NAME_MAX + 3];

    if (*name != '.' && *path_leaf(directory) != '.')
        return false;
    text_format(path, sizeof path, "%s/%s", path_leaf(directory), name);
    for (const char *const *store = credential_stores; *store; store++)
        if (text_equal(*store, name) || text_equal(*store, path))
            return true;
    return false;
}

enum mask_rule mask_rule_for(const struct profile *profile, const char *directory, const char *name,
                             bool is_directory, enum git_place place)
{
    if (matches_any(profile->mounts_unmask, name))
        return MASK_NOTHING;
    if (matches_any(profile->mounts_mask, name))
        return MASK_POLICY_NAME;
    if (is_credential_store(directory, name))
        return MASK_STORE;
    if (is_directory)
        return MASK_NOTHING;
    if (place == IN_GIT_LOGS || (place == IN_GIT_DIRECTORY && text_equal(name, "FETCH_HEAD")))
        return MASK_GIT_LOG;
    if (place == IN_GIT_DIRECTORY && name_matches("*config*", name))
        return MASK_GIT_CONFIG;

    /* Rails keeps its keys in a directory of this name, as bare hexadecimal digits, which no check of the
     * content would recognise. */
    if (name_matches("*.key", name) && text_equal(path_leaf(directory), "credentials"))
        return MASK_KNOWN_NAME;
    FOR_EACH_IN_ARRAY (known, known_names)
        if (name_matches(known->pattern, name))
            return known->rule;
    return MASK_NOTHING;
}

bool mask_rule_reads_content(enum mask_rule rule)
{
    return rule >= MASK_GIT_CONFIG;
}

bool mask_rule_matches(struct arena *arena, struct bytes content, struct secret_finding *finding)
{
    switch (finding->rule) {
    case MASK_GIT_CONFIG:
        finding->cleaned = git_config_without_credentials(arena, content);
        return finding->cleaned.length != content.length;
    case MASK_GIT_LOG:
        finding->cleaned = text_without_url_credentials(arena, content);
        return finding->cleaned.length != content.length;
    case MASK_IF_SETTING:
        return holds_secret_setting(content);
    case MASK_IF_TOKEN:
        return holds_real_token(content);
    case MASK_IF_KEY:
        return holds_private_key(content);
    default:
        return finding->rule != MASK_NOTHING;
    }
}
