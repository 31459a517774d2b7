/* Tells plain values, and names that suggest a secret, by their form. */
#include "spec/enforce/plain_values.h"

#include "base/path.h"
#include "base/text.h"
#include "spec/secret_text.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#define DIGITS "0123456789"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define LETTERS UPPER_CASE LOWER_CASE

enum { MAX_DIGITS = 5, MAX_HOST_BYTES = 253, FINGERPRINT_DIGITS = 40 };

bool is_proxy_name(const char *name)
{
    static const char *const names[] = {"*http_proxy", "*https_proxy", "ftp_proxy",
                                        "all_proxy",   "no_proxy",     "socks_proxy"};

    return strings_match(STRINGS_OF(names), name, FNM_CASEFOLD);
}

/* Short terms such as "token" and "pin" count only as a whole word or the end of one, so that MAX_TOKENS and
 * SPIN_COUNT pass. A word ends at any character that is not a letter, and before the capital in "dbPin". */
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

        if (strings_match(STRINGS_OF(words), arena_strndup(arena, word, length), FNM_CASEFOLD))
            return true;
        word += length;
    }
    return strings_match(STRINGS_OF(anywhere), name, FNM_CASEFOLD);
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

/* Whether the sandbox will have the top-level directory `top`, such as "/opt": the image has it, or something
 * is mounted or created in it. */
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

/* One base64 token in 64 begins with a slash, so a value counts as a path only if its top directory exists.
 * Spaces and query characters are rejected, or a command line or the tail of a URL could pass as a path. In a
 * list such as PATH, every item must pass. */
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

/* The images of Python, PHP and others keep fingerprints of public release keys in GPG_KEY or GPG_KEYS. A
 * build service might keep a private key under the same name, so only fingerprints pass. */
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
    static const char *const booleans[] = {"true", "false", "yes", "no", "on", "off"};
    const bool plain = !*value || strings_match(STRINGS_OF(booleans), value, FNM_CASEFOLD) ||
                       is_short_number(value) || is_bare_url(value) ||
                       (value[0] == '/' && is_path_inside(e, value));

    return is_release_key(name, value) ||
           (plain && !is_proxy_name(name) && !(is_bare_url(value) && strcasestr(name, "proxy")) &&
            !suggests_secret(e->arena, name) && !looks_like_credential(name));
}
