#include "cmd/api/e2b/multipart.h"

#include "base/text.h"

#include <string.h>
#include <sys/param.h>

#define LINE_END "\r\n"
#define BLANKS " \t"

bool media_type_is(const char *type, const char *wanted)
{
    return type && strcspn(type, ";" BLANKS) == strlen(wanted) &&
           strncasecmp(type, wanted, strlen(wanted)) == 0;
}

/* Takes a quoted value, in place, and returns what follows it, or NULL. Browsers and Node leave a backslash
 * as it is, while other clients put one before a quote or a backslash, so it escapes only those two. */
static char *unquote(char *value)
{
    char *next = value + 1;

    for (; *next && *next != '"'; next++) {
        next += next[0] == '\\' && (next[1] == '"' || next[1] == '\\');
        *value++ = *next;
    }
    *value = '\0';
    return *next ? next + 1 : NULL;
}

/* Takes `NAME=VALUE` from the front of a header's parameters, in place. `*rest` is NULL after the last. */
static bool take_parameter(char **rest, const char **name, char **value)
{
    *rest += strspn(*rest, BLANKS);
    *name = strsep(rest, "=");
    *value = *rest;
    if (!*value)
        return false;

    char *end = **value == '"' ? unquote(*value) : *value + strcspn(*value, ";" BLANKS);
    if (!end)
        return false;

    char *separator = end + strspn(end, BLANKS);
    const bool is_separated = *separator == ';' || !*separator;
    *rest = *separator && separator[1] ? separator + 1 : NULL;
    *end = '\0';
    return is_separated;
}

static char *parameters_of(char *header)
{
    char *semicolon = strchr(header, ';');

    return semicolon ? semicolon + 1 : NULL;
}

bool multipart_begin(struct multipart *multipart, const char *type, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *name = NULL;
    char *value = NULL;

    for (char *rest = parameters_of(arena_strdup(&arena, type));
         rest && take_parameter(&rest, &name, &value);) {
        if (strcasecmp(name, "boundary") != 0 || !*value || strlen(value) > MAX_BOUNDARY_BYTES)
            continue;
        text_format(multipart->delimiter, sizeof multipart->delimiter, LINE_END "--%s", value);

        /* The first boundary may open the body, where no line has ended before it. */
        multipart->end = (size_t)(stpcpy(multipart->buffer, LINE_END) - multipart->buffer);
        return true;
    }
    return fail(err, "the Content-Type needs a boundary of 1 to %d characters", MAX_BOUNDARY_BYTES);
}

/* HTML's forms escape these three characters in a file name, and no others. */
static void unescape_filename(char *name)
{
    static const struct {
        const char *escape;
        char character;
    } escapes[] = {{"%22", '"'}, {"%0D", '\r'}, {"%0A", '\n'}};

    for (const char *next = name; *next; name++) {
        size_t length = 1;
        char character = *next;

        FOR_EACH_IN_ARRAY (row, escapes)
            if (text_starts_with(next, row->escape)) {
                character = row->character;
                length = strlen(row->escape);
            }
        *name = character;
        next += length;
    }
    *name = '\0';
}

static bool read_disposition(struct multipart *multipart, char *header, struct error *err)
{
    if (!media_type_is(header, "form-data"))
        return fail(err, "a part's Content-Disposition is not form-data");
    for (char *rest = parameters_of(header); rest;) {
        const char *name = NULL;
        char *value = NULL;

        if (!take_parameter(&rest, &name, &value))
            return fail(err, "a part's Content-Disposition is malformed");
        if (strcasecmp(name, "name") == 0) {
            multipart->name = value;
        } else if (strcasecmp(name, "filename") == 0) {
            unescape_filename(value);
            multipart->filename = value;
        }
    }
    return true;
}

static bool is_unencoded(const char *encoding)
{
    return media_type_is(encoding, "binary") || media_type_is(encoding, "8bit") ||
           media_type_is(encoding, "7bit");
}

static bool read_headers(struct multipart *multipart, char *head, struct error *err)
{
    char *rest = NULL;

    multipart->name = multipart->filename = NULL;
    for (char *value = strtok_r(head, LINE_END, &rest); value; value = strtok_r(NULL, LINE_END, &rest)) {
        const char *name = strsep(&value, ":");

        if (!value)
            return fail(err, "a part has a header without a colon");
        value += strspn(value, BLANKS);
        if (strcasecmp(name, "Content-Disposition") == 0 && !read_disposition(multipart, value, err))
            return false;
        if (strcasecmp(name, "Content-Transfer-Encoding") == 0 && !is_unencoded(value))
            return fail(err, "Content-Transfer-Encoding \"%.40s\" is not supported", value);
    }
    return multipart->name || fail(err, "a part has no name");
}

static enum multipart_step malformed(struct error *err, const char *reason)
{
    fail(err, "%s", reason);
    return MULTIPART_MALFORMED;
}

/* The head starts with the line end that follows the boundary. */
static enum multipart_step step_in_head(struct multipart *multipart, struct error *err)
{
    static const char blank_line[] = LINE_END LINE_END;
    char *head = multipart->buffer + multipart->start;
    const size_t length = MIN(multipart->end - multipart->start, MAX_PART_HEAD_BYTES);
    char *end = memmem(head, length, blank_line, strlen(blank_line));

    if (!end)
        return length < MAX_PART_HEAD_BYTES ? MULTIPART_NEEDS_INPUT
                                            : malformed(err, "a part's headers are larger than 16KiB");
    *end = '\0';
    if (head + strlen(head) != end)
        return malformed(err, "a part's headers hold a NUL");
    multipart->start += (size_t)(end - head) + strlen(blank_line);
    multipart->place = IN_CONTENT;
    return read_headers(multipart, head, err) ? MULTIPART_HEAD : MULTIPART_MALFORMED;
}

/* Yields what comes before the next boundary, but holds back what could turn out to be its start. */
static enum multipart_step step_to_boundary(struct multipart *multipart, struct error *err)
{
    const size_t size = strlen(multipart->delimiter);
    const size_t length = multipart->end - multipart->start;
    char *next = multipart->buffer + multipart->start;
    const char *found = memmem(next, length, multipart->delimiter, size);

    multipart->data = (struct bytes){next, found ? (size_t)(found - next) : length - MIN(length, size - 1)};
    multipart->start += multipart->data.length;
    if (multipart->data.length > 0)
        return MULTIPART_DATA;
    if (!found || length < size + 2)
        return MULTIPART_NEEDS_INPUT;

    const bool is_last = memcmp(next + size, "--", 2) == 0;
    if (!is_last && memcmp(next + size, LINE_END, 2) != 0)
        return malformed(err, "a boundary is not alone on its line");
    multipart->start += size;
    multipart->place = is_last ? IN_EPILOGUE : IN_HEAD;
    return MULTIPART_PART_END;
}

static enum multipart_step step(struct multipart *multipart, struct error *err)
{
    while (multipart->place == IN_PREAMBLE) {
        const enum multipart_step found = step_to_boundary(multipart, err);

        multipart->skipped += multipart->data.length;
        if (multipart->skipped > MAX_PART_HEAD_BYTES)
            return malformed(err, "the body does not start with its boundary");
        if (found == MULTIPART_NEEDS_INPUT || found == MULTIPART_MALFORMED)
            return found;
    }
    if (multipart->place != IN_EPILOGUE)
        return multipart->place == IN_HEAD ? step_in_head(multipart, err) : step_to_boundary(multipart, err);
    multipart->skipped += multipart->end - multipart->start;
    multipart->start = multipart->end;
    return multipart->skipped > MAX_PART_HEAD_BYTES
               ? malformed(err, "the body goes on after its last boundary")
               : MULTIPART_NEEDS_INPUT;
}

enum multipart_step multipart_next(struct multipart *multipart, struct bytes *input, struct error *err)
{
    enum multipart_step found;

    while ((found = step(multipart, err)) == MULTIPART_NEEDS_INPUT && input->length > 0) {
        const size_t kept = multipart->end - multipart->start;
        const size_t taken = MIN(input->length, sizeof multipart->buffer - kept);

        memmove(multipart->buffer, multipart->buffer + multipart->start, kept);
        memcpy(multipart->buffer + kept, input->data, taken);
        multipart->start = 0;
        multipart->end = kept + taken;
        *input = (struct bytes){input->data + taken, input->length - taken};
    }
    return found;
}

bool multipart_is_complete(const struct multipart *multipart)
{
    return multipart->place == IN_EPILOGUE;
}
