/* Parses references by the grammar of the OCI distribution specification, with Docker's defaults. */
#include "spec/image_reference.h"

#include "base/number.h"
#include "base/text.h"

#include <string.h>

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { MAX_NAME = 255, MAX_TAG = 128 };

static bool consists_of(const char *text, const char *characters)
{
    return text[0] && !text[strspn(text, characters)];
}

bool is_sha256_hex(const char *text)
{
    return strlen(text) == 64 && consists_of(text, DIGITS "abcdef");
}

const char *digest_hex(const char *digest)
{
    static const char prefix[] = "sha256:";
    const size_t length = sizeof prefix - 1;

    return digest && text_starts_with(digest, prefix) && is_sha256_hex(digest + length) ? digest + length
                                                                                        : NULL;
}

static bool is_registry(struct arena *arena, const char *text)
{
    char *host = arena_strdup(arena, text), *colon = strrchr(host, ':');
    uint64_t port;

    if (colon && !text_ends_with(host, "]")) {
        if (!number_parse_u64(colon + 1, &port) || port == 0 || port > UINT16_MAX)
            return false;
        *colon = '\0';
    }
    if (host[0] == '[')
        return text_equal(host + 1 + strspn(host + 1, DIGITS "abcdefABCDEF:"), "]");
    return consists_of(host, LOWER UPPER DIGITS ".-") && !strchr(".-", host[0]);
}

/* Runs of letters and digits, with "/", ".", "_", "__" or dashes between them. */
static bool is_repository(const char *text)
{
    for (size_t run; (run = strspn(text, LOWER DIGITS)) > 0;) {
        text += run;
        if (!*text)
            return true;
        if (strchr("/._", *text))
            text += text_starts_with(text, "__") ? 2 : 1;
        else
            text += strspn(text, "-");
    }
    return false;
}

static bool is_tag(const char *text)
{
    return strlen(text) <= MAX_TAG && consists_of(text, LOWER UPPER DIGITS "_.-") && !strchr(".-", text[0]);
}

/* Ends the text at `mark`, and returns what followed it. */
static const char *cut_at(char *mark)
{
    if (mark)
        *mark++ = '\0';
    return mark;
}

static void split(struct arena *arena, const char *text, struct image_reference *reference)
{
    char *rest = arena_strdup(arena, text);

    *reference = (struct image_reference){.registry = "docker.io", .digest = cut_at(strchr(rest, '@'))};

    const size_t first = strcspn(rest, "/");
    if (rest[first] && (strcspn(rest, ".:") < first || text_starts_with(rest, "localhost/"))) {
        rest[first] = '\0';
        if (!text_equal(rest, "index.docker.io"))
            reference->registry = rest;
        rest += first + 1;
    }
    reference->tag = cut_at(strchr(rest, ':'));
    reference->repository = text_equal(reference->registry, "docker.io") && !strchr(rest, '/')
                                ? arena_format(arena, "library/%s", rest)
                                : rest;
}

static const char *find_mistake(struct arena *arena, const struct image_reference *reference)
{
    if (strlen(reference->registry) + strlen(reference->repository) >= MAX_NAME)
        return "the name is longer than 255 characters";
    if (!is_registry(arena, reference->registry))
        return "the registry must be HOST or HOST:PORT";
    if (!is_repository(reference->repository))
        return "the repository must be lower-case letters and digits, with / . _ or - between them";
    if (reference->tag && !is_tag(reference->tag))
        return "the tag must be 1 to 128 letters, digits and _ . -";
    if (reference->digest && !digest_hex(reference->digest))
        return "the digest must be sha256: and 64 hexadecimal digits";
    return NULL;
}

bool image_reference_parse(struct arena *arena, const char *text, struct image_reference *reference,
                           struct error *err)
{
    split(arena, text, reference);

    const char *mistake = find_mistake(arena, reference);
    if (mistake)
        return fail(err, "\"%.300s\" is not an image reference: %s", text, mistake);
    if (reference->digest)
        reference->tag = NULL;
    else if (!reference->tag)
        reference->tag = "latest";
    reference->full =
        arena_format(arena, "%s/%s%c%s", reference->registry, reference->repository,
                     reference->digest ? '@' : ':', reference->digest ? reference->digest : reference->tag);
    return true;
}
