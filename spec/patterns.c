/* Trims a policy's patterns, and warns of those that are unlikely to mean what their writer intended. */
#include "spec/patterns.h"

#include "base/text.h"

#include <string.h>
#include <sys/param.h>

/* The last three arrive with pasted text: a no-break space, a zero-width space and a byte order mark. */
static const char *const blanks[] = {" ", "\t", "\r", "\n", "\u00a0", "\u200b", "\ufeff"};

static size_t leading_blank(const char *text)
{
    FOR_EACH_IN_ARRAY (blank, blanks)
        if (text[0] == (*blank)[0] && text_starts_with(text, *blank))
            return strlen(*blank);
    return 0;
}

const char *pattern_trim(struct arena *arena, const char *pattern)
{
    size_t length = 0;

    while (leading_blank(pattern) > 0)
        pattern += leading_blank(pattern);
    for (size_t at = 0; pattern[at];) {
        const size_t blank = leading_blank(pattern + at);

        if (pattern[at] == '\\' && pattern[at + 1])
            at++;
        at += MAX(leading_blank(pattern + at), 1);
        length = blank > 0 ? length : at;
    }
    return pattern[length] ? arena_strndup(arena, pattern, length) : pattern;
}

/* Returns why the pattern is probably a mistake, or NULL. Regular expression and brace syntax are ordinary
 * characters to fnmatch, so they would silently match nothing. A pattern with a backslash is taken to be
 * deliberate. */
static const char *misreading(const struct profile *profile, const string_list *list, const char *pattern)
{
    const bool of_variables = list == &profile->env_allow;

    if (of_variables && text_starts_with(pattern, "RUNCAGE_"))
        return "only runcage sets variables that begin with RUNCAGE_";
    if (strchr(pattern, '\\'))
        return NULL;
    if (leading_blank(pattern) > 0)
        return "it is blank";
    if (strpbrk(pattern, of_variables ? "{,| " : "{,|"))
        return "write each name as an item of its own";
    if (strchr(pattern, '$') || pattern[0] == '^' || pattern[0] == '!')
        return "a pattern has *, ? and [...], but no variable, regular expression or negation";
    return NULL;
}

static void warn_of_path(struct arena *arena, const char *key, const char *path, string_list *warnings)
{
    if (path && pattern_trim(arena, path) != path)
        LIST_PUSH(arena, *warnings, arena_format(arena, "%s: \"%s\" ends in a blank", key, path));
}

string_list patterns_warnings(struct arena *arena, const struct profile *profile)
{
    string_list warnings = {0};

    for (const struct profile_key *key = profile_keys; key->name; key++) {
        const void *member = (const char *)profile + key->offset;

        if (key->kind == KEY_PATH)
            warn_of_path(arena, key->name, *(const char *const *)member, &warnings);
        if (!profile->enforce || (key->kind != KEY_NAME_PATTERNS && key->kind != KEY_PATH_PATTERNS))
            continue;
        FOR_EACH (pattern, *(const string_list *)member) {
            const char *why = misreading(profile, member, *pattern);

            if (why)
                LIST_PUSH(arena, warnings,
                          arena_format(arena, "%s: \"%.80s\" is unlikely to match anything: %s", key->name,
                                       *pattern, why));
        }
    }
    FOR_EACH (secret, profile->secrets)
        warn_of_path(arena, "secrets", secret->file, &warnings);
    return warnings;
}
