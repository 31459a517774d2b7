#include "libcontainer-c/warden/redactor.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* A terminal doubles a secret that is all newlines. */
enum { MOST_HELD_BYTES = 2 * MOST_SECRET_BYTES, SEARCH_STEP_BYTES = 4 * MOST_SECRET_BYTES };

/* The longest secret that `text` starts with. Sets `*undecided` if more text could give a longer one. */
static const struct granted_secret *match(granted_list secrets, const char *text, size_t length,
                                          bool *undecided)
{
    const struct granted_secret *longest = NULL;

    FOR_EACH (secret, secrets) {
        if (secret->value.data[0] != text[0] ||
            memcmp(secret->value.data, text, MIN(secret->value.length, length)) != 0)
            continue;
        if (secret->value.length > length)
            *undecided = true;
        else if (!longest || secret->value.length > longest->value.length)
            longest = secret;
    }
    return longest;
}

void redactor_filter(struct arena *arena, struct redactor *redactor, granted_list secrets,
                     struct stream *stream, size_t fresh, bool at_end)
{
    size_t copied = 0;
    size_t at = 0;

    if (secrets.count == 0)
        return;
    if (!redactor->held)
        redactor->held = arena_alloc(arena, MOST_HELD_BYTES + STREAM_READ_BYTES, 1);
    stream->end -= fresh;
    memcpy(redactor->held + redactor->length, stream->buffer + stream->end, fresh);
    redactor->length += fresh;
    while (at < redactor->length) {
        bool undecided = false;
        const struct granted_secret *secret =
            match(secrets, redactor->held + at, redactor->length - at, &undecided);

        if (undecided && !at_end)
            break;
        if (secret) {
            stream_append(arena, stream, redactor->held + copied, at - copied);
            stream_append(arena, stream, secret->stand_in, strlen(secret->stand_in));
            copied = at + secret->value.length;
        }
        at += secret ? secret->value.length : 1;
    }
    stream_append(arena, stream, redactor->held + copied, at - copied);
    redactor->length -= at;
    memmove(redactor->held, redactor->held + at, redactor->length);
}

granted_list secrets_on_terminal(struct arena *arena, granted_list secrets)
{
    granted_list forms = {0};

    FOR_EACH (secret, secrets) {
        struct granted_secret written = *secret;

        written.value = (struct bytes){arena_alloc(arena, secret->value.length + 1, 2), 0};
        for (size_t i = 0; i < secret->value.length; i++) {
            if (secret->value.data[i] == '\n')
                written.value.data[written.value.length++] = '\r';
            written.value.data[written.value.length++] = secret->value.data[i];
        }
        LIST_PUSH(arena, forms, *secret);
        if (written.value.length > secret->value.length)
            LIST_PUSH(arena, forms, written);
    }
    return forms;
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

bool holds_secret(granted_list secrets, const char *bytes, size_t length)
{
    FOR_EACH (secret, secrets)
        if (memmem(bytes, length, secret->value.data, secret->value.length))
            return true;
    return false;
}

/* Each read overlaps the next by the length of the longest secret that there can be. */
bool file_find_secret(granted_list secrets, int fd, bool *found)
{
    char window[SEARCH_STEP_BYTES + MOST_SECRET_BYTES];
    ssize_t got = sizeof window;

    *found = false;
    for (off_t at = 0; secrets.count > 0 && got == sizeof window && !*found; at += SEARCH_STEP_BYTES) {
        got = TEMP_FAILURE_RETRY(pread(fd, window, sizeof window, at));
        *found = got > 0 && holds_secret(secrets, window, (size_t)got);
    }
    return got >= 0;
}
