#include "spec/enforce/plain_values.h"

#include "base/path.h"
#include "base/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#define DIGITS "0123456789"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define LETTERS UPPER_CASE LOWER_CASE

enum { MAX_DIGITS = 5, MAX_HOST_BYTES = 253, FINGERPRINT_DIGITS = 40 };

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

bool is_proxy_name(const char *name)
{
    static const char *const names[] = {"*http_proxy", "*https_proxy", "ftp_proxy",
                                        "all_proxy",   "no_proxy",     "socks_proxy"};

    return matches_any(name, names, COUNT_OF(names));
}

/* The short marks count only as a word or the end of one, so that MAX_TOKENS and SPIN_COUNT are harmless. A
 * word ends at anything but a letter, and before the capital in "dbPin". */
static bool suggests_secret(struct arena *arena, const char *name)
{
    static const char *const anywhere[] = {
        "*secret*",     "*passw*",         "*passphrase*",  "*passcode*",    "*credential*",
        "*private*",    "*cookie*",        "*webhook*",     "*access*code*", "*security*code*",
        "*verif*code*", "*recovery*code*", "*unlock*code*", "*session*id*",
    };
    static const char *const words[] = {
        "*token", "*key",    "*keys", "*pass", "*pwd", "*auth",     "authorization", "bearer",
        "cred",   "creds",   "cvc",   "cvv",   "dsn",  "jwt",       "mfa",           "otp",
        "pin",    "pincode", "psk",   "pw",    "salt", "signature", "totp",
    };

    for (const char *word = name + strcspn(name, LETTERS); *word; word += strcspn(word, LETTERS)) {
        const size_t capitals = strspn(word, UPPER_CASE);
        const size_t length = capitals + strspn(word + capitals, LOWER_CASE);

        if (matches_any(arena_strndup(arena, word, length), words, COUNT_OF(words)))
            return true;
        word += length;
    }
    return matches_any(name, anywhere, COUNT_OF(anywhere));
}

static bool is_boolean(const char *value)
{
    static const char *const words[] = {"true", "false", "yes", "no", "on", "off"};

    return matches_any(value, words, COUNT_OF(words));
}

static bool is_short_number(const char *value)
{
    const char *whole = value + (value[0] == '-' || value[0] == '+');
    const size_t before = strspn(whole, DIGITS);
    const char *fraction = whole + before + (whole[before] == '.');
    const size_t after = strspn(fraction, DIGITS);

    return !fraction[after] && before + after > 0 && before + after <= MAX_DIGITS;
}

static bool is_bare_url(const char *value)
{
    const char *colon = value + strspn(value, LETTERS DIGITS "+.-");

    if (strspn(value, LETTERS) == 0 || !text_starts_with(colon, "://"))
        return false;

    const char *host = colon + strlen("://");
    const bool bracketed = host[0] == '[';
    const size_t length =
        bracketed ? strspn(host + 1, DIGITS "abcdefABCDEF:.") : strspn(host, LETTERS DIGITS "._-");
    if (length == 0 || length > MAX_HOST_BYTES || (bracketed && host[length + 1] != ']'))
        return false;

    const char *rest = host + length + (bracketed ? strlen("[]") : 0);
    const size_t port = rest[0] == ':' ? strspn(rest + 1, DIGITS) : 0;
    rest += port > 0 ? port + 1 : 0;
    return port <= MAX_DIGITS && (!*rest || text_equal(rest, "/"));
}

/* The image has it, or something is mounted or made in it. `top` is a slash and one name. */
static bool top_directory_exists(struct enforcement *e, const char *top)
{
    const char *const made[] = {"/dev",
                                "/tmp",
                                "/workspace",
                                e->process->cwd,
                                e->facts->home ? e->facts->home : "/",
                                e->profile->artifacts.dir ? OUTPUT_PLACE : "/"};

    if (text_equal(top, "/.") || text_equal(top, "/.."))
        return false;
    if (!top[1] || strings_contain(e->facts->root.entries, top + 1))
        return true;
    FOR_EACH_IN_ARRAY (path, made)
        if (path_within(*path, top))
            return true;
    FOR_EACH (mount, e->config->mounts)
        if (path_within(mount->destination, top))
            return true;
    return false;
}

/* One token in 64 that is written in base64 begins with a slash, which is why the top directory must exist.
 * Blanks and the marks of a query would let a command line or a URL's tail pass for a path. In a list such as
 * PATH's, each item must be one. */
static bool is_path_inside(struct enforcement *e, const char *value)
{
    if (strlen(value) >= PATH_MAX || strpbrk(value, " ?=&;") || !text_is_printable(value))
        return false;

    char *rest = arena_strdup(e->arena, value);
    for (char *path; (path = strsep(&rest, ":"));) {
        if (!*path)
            continue;
        if (path[0] != '/' || path[1] == '/')
            return false;
        path[1 + strcspn(path + 1, "/")] = '\0';
        if (!top_directory_exists(e, path))
            return false;
    }
    return true;
}

/* The images of Python, PHP and others keep the fingerprints of their public release keys under these names,
 * where a build service would keep a private key. So the value decides. */
static bool is_release_key(const char *name, const char *value)
{
    if (!text_equal(name, "GPG_KEY") && !text_equal(name, "GPG_KEYS"))
        return false;
    while (strspn(value, DIGITS "ABCDEF") == FINGERPRINT_DIGITS)
        value += FINGERPRINT_DIGITS + strspn(value + FINGERPRINT_DIGITS, " \t");
    return !*value;
}

bool is_plain_variable(struct enforcement *e, const char *name, const char *value)
{
    const bool plain = !*value || is_boolean(value) || is_short_number(value) || is_bare_url(value) ||
                       (value[0] == '/' && is_path_inside(e, value));

    return is_release_key(name, value) ||
           (plain && !is_proxy_name(name) && !(is_bare_url(value) && strcasestr(name, "proxy")) &&
            !suggests_secret(e->arena, name) && !looks_like_credential(name));
}
