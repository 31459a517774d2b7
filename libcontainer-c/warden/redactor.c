#include "libcontainer-c/warden/redactor.h"

#include <string.h>
#include <sys/param.h>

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
        redactor->held = arena_alloc(arena, MOST_SECRET_BYTES + STREAM_READ_BYTES, 1);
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
