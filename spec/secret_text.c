/* Heuristics for tokens, private keys, secret settings and credentials in URLs. */
#include "spec/secret_text.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define TOKEN_CHARACTERS ALPHANUMERIC "_-"
#define BLANKS_AND_QUOTES " \t\"'"

/* A line of a real key has 64 or 70 characters of base64. */
enum { MIN_KEY_LINE = 60 };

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

/* Removes NUL bytes. PowerShell writes files as UTF-16, in which ASCII text is the same bytes with NULs
 * between them. */
static char *without_nuls(struct arena *arena, struct bytes content)
{
    char *text = arena_alloc(arena, content.length + 1, 1);
    char *end = text;

    for (size_t i = 0; i < content.length; i++)
        if (content.data[i])
            *end++ = content.data[i];
    return text;
}

static const char *find_private_key(const char *text)
{
    static const char *const marks[] = {"PRIVATE KEY-----", "PRIVATE KEY BLOCK-----", "PuTTY-User-Key-File-"};

    FOR_EACH_IN_ARRAY (mark, marks) {
        const char *found = strstr(text, *mark);

        if (found)
            return found;
    }
    return NULL;
}

bool holds_private_key(struct bytes content)
{
    OWNED_ARENA arena = {0};

    return find_private_key(without_nuls(&arena, content)) != NULL;
}

static bool has_base64_line(const char *text)
{
    for (size_t run = 0; *text; text += run ? run : 1) {
        run = strspn(text, ALPHANUMERIC "+/");
        if (run >= MIN_KEY_LINE)
            return true;
    }
    return false;
}

static bool is_placeholder(const char *token)
{
    static const char *const signs[] = {"xxxx", "00000", "12345", "example", "your"};

    FOR_EACH_IN_ARRAY (sign, signs)
        if (strcasestr(token, *sign))
            return true;
    return !strpbrk(token, "0123456789");
}

bool holds_real_token(struct bytes content)
{
    OWNED_ARENA arena = {0};
    char *text = without_nuls(&arena, content);
    const char *key = find_private_key(text);

    if (key && has_base64_line(key))
        return true;
    for (const char *word; (word = strsep(&text, BLANKS_AND_QUOTES "\r\n=:,/@"));)
        if (looks_like_credential(word) && !is_placeholder(word))
            return true;
    return false;
}

/* Whether the name that ends at `end` is that of a secret. */
static bool ends_secret_name(const char *text, const char *end)
{
    static const char *const endings[] = {
        "password", "passwd", "pass",    "passphrase", "pwd",       "secret",   "token",     "auth",
        "_key",     "apikey", "api-key", "accesskey",  "secretkey", "key-data", "authident", "key_base",
    };

    FOR_EACH_IN_ARRAY (ending, endings) {
        const size_t length = strlen(*ending);

        if ((size_t)(end - text) >= length && strncasecmp(end - length, *ending, length) == 0)
            return true;
    }
    return false;
}

static bool is_secret_value(const char *value)
{
    static const char *const switches[] = {"true", "false", "yes", "no",   "on",
                                           "off",  "0",     "1",   "null", "none"};
    const char *start = value + strspn(value, BLANKS_AND_QUOTES);

    /* Placeholders and variable references are no secrets. They are rejected before the value is scanned, or
     * a line full of them would take quadratic time. */
    if (*start == '<' || *start == '{' || text_starts_with(start, "${") || text_starts_with(start, "$("))
        return false;

    const size_t length = strcspn(start, BLANKS_AND_QUOTES ",\r\n");
    const bool is_variable =
        *start == '$' && strspn(start + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == length - 1;

    FOR_EACH_IN_ARRAY (word, switches)
        if (strlen(*word) == length && strncasecmp(start, *word, length) == 0)
            return false;
    return length > 0 && !is_variable;
}

static bool has_secret_setting(const char *text)
{
    const char *name_end = text;

    for (const char *next = text; *next; next++) {
        /* Besides '=' and ':', a name can be followed by the '>' of an XML tag, or by a space and a quote, as
         * in Yarn 1. */
        const bool is_sign = *next == '=' || *next == ':' || *next == '>' || (*next == ' ' && next[1] == '"');

        if (is_sign && ends_secret_name(text, name_end) && is_secret_value(next + 1))
            return true;
        if (is_sign || !strchr(BLANKS_AND_QUOTES, *next))
            name_end = next + 1;
    }
    return looks_like_credential(text);
}

bool holds_secret_setting(struct bytes content)
{
    OWNED_ARENA arena = {0};
    char *text = without_nuls(&arena, content);

    for (const char *line; (line = strsep(&text, "\r\n"));)
        if (has_secret_setting(line))
            return true;
    return false;
}

/* Returns the length of the `user:password@` that starts a URL's authority, or 0. Over HTTP a user name alone
 * is often a token, so it counts too. In other schemes, as in ssh://git@host, a user name alone is needed and
 * is no secret. */
static size_t url_credential_length(const char *text, const char *authority)
{
    const size_t before = (size_t)(authority - text);
    const bool is_http = (before >= 7 && strncasecmp(authority - 7, "http://", 7) == 0) ||
                         (before >= 8 && strncasecmp(authority - 8, "https://", 8) == 0);
    const char *at = memrchr(authority, '@', strcspn(authority, "/ \t\r\n\""));
    const size_t length = at ? (size_t)(at + 1 - authority) : 0;

    return is_http || memchr(authority, ':', length) ? length : 0;
}

struct bytes text_without_url_credentials(struct arena *arena, struct bytes text)
{
    const char *const end = text.data + text.length;
    char *const clean = arena_alloc(arena, text.length + 1, 1);
    const char *rest = text.data;
    char *next = clean;

    for (const char *mark; (mark = memmem(rest, (size_t)(end - rest), "://", 3));) {
        next = mempcpy(next, rest, (size_t)(mark + 3 - rest));
        rest = mark + 3 + url_credential_length(text.data, mark + 3);
    }
    next = mempcpy(next, rest, (size_t)(end - rest));
    return (struct bytes){clean, (size_t)(next - clean)};
}

/* The length of a line with its line end, and with the lines that a final backslash joins to it. */
static size_t logical_line_length(const char *line, const char *end)
{
    for (const char *next = line; (next = memchr(next, '\n', (size_t)(end - next))); next++) {
        const char *last = next > line && next[-1] == '\r' ? next - 1 : next;

        if (last == line || last[-1] != '\\')
            return (size_t)(next + 1 - line);
    }
    return (size_t)(end - line);
}

/* The length of the `[section "name"]` that a line starts with, or 0. A setting may follow it. */
static size_t section_header_length(const char *line)
{
    const char *next = line + strspn(line, " \t\xef\xbb\xbf");
    bool quoted = false;

    if (*next != '[')
        return 0;
    for (; *next && *next != '\n' && (quoted || *next != ']'); next++) {
        quoted ^= *next == '"';
        next += *next == '\\' && next[1];
    }
    return (size_t)(next - line) + (*next == ']');
}

static bool is_git_setting(const char *setting, const char *name)
{
    const char *start = setting + strspn(setting, " \t#;");

    return strncasecmp(start, name, strlen(name)) == 0 && !isalnum((unsigned char)start[strlen(name)]);
}

/* `extraheader` can carry a credential in any form, so it always counts. Names of branches, submodules and
 * repositories can look like secrets by chance, so those settings never count. A URL has already lost its
 * user and password, and counts only for its query. */
static bool git_setting_is_secret(const char *setting)
{
    static const char *const harmless[] = {"branch", "fetch", "merge", "path", "push", "worktree"};

    FOR_EACH_IN_ARRAY (name, harmless)
        if (is_git_setting(setting, *name))
            return false;
    if (is_git_setting(setting, "url") && !strchr(setting, '?'))
        return false;
    return is_git_setting(setting, "extraheader") ||
           (is_git_setting(setting, "proxy") && strchr(setting, '@')) || has_secret_setting(setting);
}

/* Git does not end a line at a lone carriage return, but the editor that saved the file may have meant it so.
 * The line is judged both ways. */
static bool git_line_is_secret(struct arena *arena, const char *line)
{
    char *rest = arena_strdup(arena, line);

    if (git_setting_is_secret(line))
        return true;
    for (const char *part; (part = strsep(&rest, "\r"));)
        if (git_setting_is_secret(part + section_header_length(part)))
            return true;
    return false;
}

struct bytes git_config_without_credentials(struct arena *arena, struct bytes config)
{
    OWNED_ARENA lines = {0};
    const struct bytes text = text_without_url_credentials(&lines, config);
    const char *const end = text.data + text.length;
    char *const clean = arena_alloc(arena, text.length + 1, 1);
    char *next = clean;

    for (const char *start = text.data; start < end;) {
        const size_t length = logical_line_length(start, end);
        const char *line = arena_strndup(&lines, start, length);
        const size_t header = section_header_length(line);
        const bool secret = git_line_is_secret(&lines, line + header);
        const char *query = memchr(line, '?', header);
        const char *quote = memrchr(line, '"', header);

        /* A section can be named after a URL, whose query can hold a token. */
        if (query && quote && query < quote && has_secret_setting(arena_strndup(&lines, line, header))) {
            next = mempcpy(next, start, (size_t)(query - line));
            next = mempcpy(next, start + (quote - line), (secret ? header : length) - (size_t)(quote - line));
        } else {
            next = mempcpy(next, start, secret ? header : length);
        }
        if (secret && header > 0)
            *next++ = '\n';
        start += length;
    }
    return (struct bytes){clean, (size_t)(next - clean)};
}

bool secret_is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

bool secret_has_utf16_mark(struct bytes content)
{
    return content.length >= 2 &&
           (memcmp(content.data, "\xff\xfe", 2) == 0 || memcmp(content.data, "\xfe\xff", 2) == 0);
}
