/* Tells the user what a diff or an apply has left out. The sandbox chose the names, so the list is bounded,
 * and shows neither a secret nor a byte that a terminal would act on. */
#include "libcontainer-c/changes/internal.h"

#include "base/text.h"
#include "libcontainer-c/warden/redactor.h"

#include <string.h>

/* Minor notes stop earlier, so that a flood of them cannot hide one that matters. */
enum { MAX_MINOR_NOTES = 100, MAX_NOTES = 2000, MAX_SHOWN_PATH_BYTES = 256 };

const char *path_for_people(const struct survey *survey, const char *path)
{
    OWNED_ARENA arena = {0};
    const char *redacted = redact_text(&arena, survey->review->secrets, *path ? path : ".");
    char *shown = arena_format(survey->arena, "%.*s%s", MAX_SHOWN_PATH_BYTES, redacted,
                               strlen(redacted) > MAX_SHOWN_PATH_BYTES ? "..." : "");

    text_make_printable(shown);
    return shown;
}

void note(struct survey *survey, enum weight weight, const char *path, const char *what, const char *why)
{
    struct review *review = survey->review;

    review->incomplete |= weight == NOTE_MAJOR;
    if (review->notes.count >= (weight == NOTE_MAJOR ? MAX_NOTES : MAX_MINOR_NOTES))
        review->unlisted_notes++;
    else
        LIST_PUSH(review->arena, review->notes,
                  arena_format(review->arena, "%s: %s: %s", what, path_for_people(survey, path), why));
}

string_list review_notes(const struct review *review)
{
    string_list lines = review->notes;

    if (review->unlisted_notes > 0)
        LIST_PUSH(review->arena, lines, arena_format(review->arena, "and %zu more", review->unlisted_notes));
    return lines;
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
