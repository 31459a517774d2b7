/* Answers a request for a diff or an apply, in the same way for a sandbox and for a snapshot. */
#include "libcontainer-c/changes/changes.h"

#include <string.h>
#include <unistd.h>

static bool put_lines(const struct answer_sink *sink, enum session_kind kind, string_list lines,
                      struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *text = arena_format(&arena, "%s\n", strings_join(&arena, lines, "\n"));

    return lines.count == 0 || sink->put(sink->context, kind, text, strlen(text)) ||
           fail_errno(err, "answer");
}

static bool put_patch(const struct answer_sink *sink, int patch, struct error *err)
{
    char piece[MAX_SESSION_PAYLOAD];
    ssize_t got = 0;

    while ((got = read(patch, piece, sizeof piece)) > 0)
        if (!sink->put(sink->context, SESSION_STDOUT, piece, (size_t)got))
            return fail_errno(err, "answer");
    return got == 0 || fail_errno(err, "read the patch");
}

static bool answer_diff(struct review *review, uint32_t parts, const struct answer_sink *sink,
                        struct error *err)
{
    OWNED_DIFF diff = NO_DIFF;

    return changes_diff(review, parts & DIFF_PATCH, &diff, err) &&
           (!(parts & DIFF_FILES) || put_lines(sink, SESSION_STDOUT, diff.files, err)) &&
           (!(parts & DIFF_SUM) || put_lines(sink, SESSION_STDOUT, (string_list){&diff.sum, 1, 0}, err)) &&
           (!(parts & DIFF_PATCH) || put_patch(sink, diff.patch, err));
}

struct session_end changes_answer(struct review *review, const struct session_request *request,
                                  struct apply_options options, const struct answer_sink *sink)
{
    struct session_end end = {0};
    const char *sum = NULL;
    struct error err, unsent;

    options.except = request->args;

    const bool done = request->ask == ASK_APPLY ? changes_apply(review, &options, &sum, &err)
                                                : answer_diff(review, request->number, sink, &err);
    if (!done && review->release)
        review->release(review->context);
    if (put_lines(sink, SESSION_STDERR, review_notes(review), &unsent) && sum)
        (void)put_lines(sink, SESSION_STDOUT, (string_list){&sum, 1, 0}, &unsent);
    if (!done)
        return (struct session_end){SESSION_FAILED, .error = err};
    end.exit_code = review->incomplete ? CHANGES_INCOMPLETE : 0;
    return end;
}
