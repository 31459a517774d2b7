#include "libcontainer-c/warden/redactor.h"

#include "spec/secret_text.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* A match may be twice as long as its secret and this much more, for line ends and indentation. */
enum { MAX_ADDED_BYTES = 4096, MAX_MATCH_BYTES = 4 * MAX_SECRET_BYTES, SEARCH_STEP_BYTES = 1 << 20 };

/* How a string is shown by JSON or by Python's repr, which escapes no double quote. Empty if that is no
 * different. */
static struct bytes escaped(struct arena *arena, struct bytes value, bool as_json)
{
    static const char letters[256] = {['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    struct bytes spelling = {arena_alloc(arena, value.length, 2), 0};

    for (const char *at = value.data; at < value.data + value.length; at++) {
        const char letter = letters[(unsigned char)*at];
        const bool is_escaped = letter && (as_json || letter != '"');

        if (is_escaped)
            spelling.data[spelling.length++] = '\\';
        spelling.data[spelling.length++] = *(is_escaped ? &letter : at);
    }
    return spelling.length > value.length ? spelling : (struct bytes){0};
}

/* A UTF-16 file shows its secret when it is printed undecoded, too. */
static granted_list spellings_of(struct arena *arena, granted_list secrets)
{
    granted_list spellings = {0};

    FOR_EACH (secret, secrets) {
        struct granted_secret raw = *secret;

        LIST_PUSH(arena, spellings, *secret);
        for (int as_json = 0; as_json < 2; as_json++) {
            raw.value = escaped(arena, secret->value, as_json);
            if (raw.value.length > 0)
                LIST_PUSH(arena, spellings, raw);
        }
        if (!secret_has_utf16_mark(secret->content))
            continue;

        char *start = secret->content.data + 2;
        const char *end = secret->content.data + secret->content.length;
        while (start < end && (!*start || secret_is_blank(*start)))
            start++;
        while (end > start && (!end[-1] || secret_is_blank(end[-1])))
            end--;
        raw.value = (struct bytes){start, (size_t)(end - start)};
        if (start < end)
            LIST_PUSH(arena, spellings, raw);
    }
    return spellings;
}

static size_t skip_blanks(const char *text, size_t at, size_t length)
{
    while (at < length && secret_is_blank(text[at]))
        at++;
    return at;
}

/* How much of `text` spells the secret, or 0. White space inside a secret stands for any white space or for
 * none, because programs and terminals change line ends, strip lines, indent them and join them. Sets
 * `*undecided` if the text ends too early to tell. */
static size_t match_length(struct bytes secret, const char *text, size_t length, bool *undecided)
{
    const size_t limit = MIN(2 * secret.length + MAX_ADDED_BYTES, MAX_MATCH_BYTES);
    const size_t end = MIN(length, limit);
    size_t at = 0;

    for (size_t i = 0; i < secret.length; i++, at++) {
        const size_t next = i > 0 ? skip_blanks(secret.data, i, secret.length) : 0;

        if (next > i && next < secret.length) {
            i = next;
            at = skip_blanks(text, at, end);
        }
        if (at == end)
            *undecided |= length < limit;
        if (at == end || text[at] != secret.data[i])
            return 0;
    }
    return at;
}

struct match {
    const char *stand_in;
    size_t length;  /* 0 if there is no match */
    bool undecided; /* more text could give a longer match */
};

/* The longest secret that `text` starts with. */
static struct match longest_match(granted_list spellings, const char *text, size_t length)
{
    struct match longest = {0};

    FOR_EACH (secret, spellings) {
        const size_t matched = secret->value.data[0] == text[0]
                                   ? match_length(secret->value, text, length, &longest.undecided)
                                   : 0;

        if (matched > longest.length) {
            longest.length = matched;
            longest.stand_in = secret->stand_in;
        }
    }
    return longest;
}

void redactor_prepare(struct arena *arena, struct redactor *redactor)
{
    if (!redactor->held)
        redactor->held = arena_alloc(arena, MAX_MATCH_BYTES + STREAM_READ_BYTES, 1);
}

void redactor_filter(struct arena *arena, struct redactor *redactor, granted_list secrets,
                     struct stream *stream, size_t fresh, bool at_end)
{
    OWNED_ARENA scratch = {0};
    size_t copied = redactor->shown;
    size_t at = 0;

    if (secrets.count == 0)
        return;
    redactor_prepare(arena, redactor);

    const granted_list spellings = spellings_of(&scratch, secrets);
    stream->end -= fresh;
    memcpy(redactor->held + redactor->length, stream->buffer + stream->end, fresh);
    redactor->length += fresh;
    while (at < redactor->length) {
        const struct match match = longest_match(spellings, redactor->held + at, redactor->length - at);

        if (match.undecided && !at_end)
            break;
        if (match.length > 0) {
            stream_append(arena, stream, redactor->held + copied, at - MIN(copied, at));
            stream_append(arena, stream, match.stand_in, strlen(match.stand_in));
            copied = at + match.length;
            redactor->has_matched = true;
        }
        at += MAX(match.length, 1);
    }
    stream_append(arena, stream, redactor->held + copied, at - MIN(copied, at));
    redactor->shown = copied - MIN(copied, at);
    redactor->length -= at;
    memmove(redactor->held, redactor->held + at, redactor->length);
}

struct bytes redactor_show_start(struct redactor *redactor, granted_list secrets)
{
    const size_t before = redactor->shown;

    redactor->shown = redactor->length;
    FOR_EACH (secret, secrets)
        redactor->shown = MIN(redactor->shown, secret->value.length / 4);
    return (struct bytes){redactor->held + before, redactor->shown - before};
}

const char *redact_text(struct arena *arena, granted_list secrets, const char *text)
{
    struct stream stream = NO_STREAM;

    if (!holds_secret(secrets, text, strlen(text)))
        return text;
    stream_append(arena, &stream, text, strnlen(text, STREAM_READ_BYTES));
    redactor_filter(arena, &(struct redactor){0}, secrets, &stream, stream.end, true);
    return arena_strndup(arena, stream.buffer, stream.end);
}

/* Only where the secret's first word stands can the rest follow. */
static bool holds_spelling(struct bytes secret, const char *text, size_t length)
{
    const char *const end = text + length;
    size_t word = 1;
    bool undecided = false;

    while (word < secret.length && !secret_is_blank(secret.data[word]))
        word++;
    for (; (text = memmem(text, (size_t)(end - text), secret.data, word)); text++)
        if (match_length(secret, text, (size_t)(end - text), &undecided) > 0)
            return true;
    return false;
}

bool holds_secret(granted_list secrets, const char *bytes, size_t length)
{
    OWNED_ARENA arena = {0};
    const granted_list spellings = spellings_of(&arena, secrets);

    FOR_EACH (secret, spellings)
        if (holds_spelling(secret->value, bytes, length))
            return true;
    return false;
}

/* Each read overlaps the next by the length of the longest match that there can be. */
bool file_find_secret(granted_list secrets, int fd, bool *found)
{
    OWNED_ARENA arena = {0};
    struct stat status;

    *found = false;
    if (secrets.count == 0)
        return true;
    if (fstat(fd, &status) < 0)
        return false;

    const size_t window_bytes = (size_t)MIN(status.st_size, SEARCH_STEP_BYTES + MAX_MATCH_BYTES);
    char *window = arena_alloc(&arena, window_bytes + 1, 1);
    for (off_t at = 0; at < status.st_size && !*found; at += SEARCH_STEP_BYTES) {
        const ssize_t got = TEMP_FAILURE_RETRY(pread(fd, window, window_bytes, at));

        if (got < 0)
            return false;
        *found = holds_secret(secrets, window, (size_t)got);
    }
    return true;
}
