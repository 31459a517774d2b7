/* The diff program compares a sandbox's files with libgit2, and prints git's patch format. The bytes are
 * hostile, so it first gives up everything but its three standard descriptors. See protocol/diff.h. */
#include "libcontainer-c/protocol/diff.h"

#include "base/arena.h"
#include "base/confine.h"
#include "base/fd.h"
#include "base/text.h"
#include "cmd/diff/objects.h"

#include <errno.h>
#include <git2.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* A sandbox may be frozen while this runs, so even the worst input must come to an end. */
enum { MAX_CPU_SECONDS = 120 };
#define MAX_MEMORY_BYTES (UINT64_C(4) << 30)

static bool fail_in_library(struct error *err)
{
    const git_error *last = git_error_last();

    return fail(err, "libgit2: %s", last ? last->message : "unknown error");
}

static bool receive(void *bytes, size_t length)
{
    return length == 0 || recv(STDIN_FILENO, bytes, length, MSG_WAITALL) == (ssize_t)length;
}

static void free_patch(git_patch **patch)
{
    git_patch_free(*patch);
}

/* Git cannot split a first line whose paths hold " /", unless they are quoted. libgit2 has left them bare
 * only if they need no escapes. */
static bool write_patch(const git_buf *text, const char *path)
{
    OWNED_ARENA arena = {0};
    const bool must_quote = strstr(path, " /") && text_starts_with(text->ptr, "diff --git a/");
    const char *rest = must_quote ? strchrnul(text->ptr, '\n') : text->ptr;
    const char *first = must_quote ? arena_format(&arena, "diff --git \"a/%s\" \"b/%s\"", path, path) : "";

    return fd_write_all(STDOUT_FILENO, first, strlen(first)) &&
           fd_write_all(STDOUT_FILENO, rest, text->size - (size_t)(rest - text->ptr));
}

/* libgit2 gives every buffer the mode of a plain file, and prints whatever the delta says. */
static bool print_patch(git_patch *patch, const struct diff_request *request, struct error *err)
{
    git_diff_delta *delta = (git_diff_delta *)git_patch_get_delta(patch);
    CLEANUP(git_buf_dispose) git_buf text = {0};

    delta->old_file.mode = (uint16_t)request->mode_before;
    delta->new_file.mode = (uint16_t)request->mode_after;
    delta->status = !request->mode_before  ? GIT_DELTA_ADDED
                    : !request->mode_after ? GIT_DELTA_DELETED
                                           : GIT_DELTA_MODIFIED;
    if (git_patch_to_buf(&text, patch) < 0)
        return fail_in_library(err);
    return write_patch(&text, delta->new_file.path) || fail_errno(err, "write the patch");
}

static bool answer(struct diff_counts counts, struct error *err)
{
    return fd_write_all(STDIN_FILENO, &counts, sizeof counts) || fail_errno(err, "answer");
}

static bool compare(const struct diff_request *request, struct error *err)
{
    OWNED_ARENA arena = {0};
    char *path = arena_alloc(&arena, request->path_length + 1, 1);
    char *before = request->mode_before ? arena_alloc(&arena, request->length_before + 1, 1) : NULL;
    char *after = request->mode_after ? arena_alloc(&arena, request->length_after + 1, 1) : NULL;
    git_diff_options options;
    CLEANUP(free_patch) git_patch *patch = NULL;
    size_t insertions = 0, deletions = 0;

    if (!receive(path, request->path_length) || !receive(before, request->length_before) ||
        !receive(after, request->length_after))
        return fail(err, "the request was cut short");
    if (request->wants_objects)
        return answer((struct diff_counts){.is_binary = !objects_inflate(after, request->length_after)}, err);

    if (git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION) < 0)
        return fail_in_library(err);

    /* `git apply` takes a binary file only with whole object IDs. */
    options.id_abbrev = GIT_OID_HEXSZ;
    options.flags = GIT_DIFF_INCLUDE_UNMODIFIED | (request->wants_patch ? GIT_DIFF_SHOW_BINARY : 0);
    if (git_patch_from_buffers(&patch, before, request->length_before, path, after, request->length_after,
                               path, &options) < 0 ||
        git_patch_line_stats(NULL, &insertions, &deletions, patch) < 0)
        return fail_in_library(err);

    const struct diff_counts counts = {(uint32_t)insertions, (uint32_t)deletions,
                                       git_patch_get_delta(patch)->flags & GIT_DIFF_FLAG_BINARY};
    return (!request->wants_patch || print_patch(patch, request, err)) && answer(counts, err);
}

static bool serve(struct error *err)
{
    struct confinement confinement = {.descriptors = 16, .memory_bytes = MAX_MEMORY_BYTES, .landlock = true};
    struct diff_request request;

    if (git_libgit2_init() < 0)
        return fail_in_library(err);
    if (setrlimit(RLIMIT_CPU, &(struct rlimit){MAX_CPU_SECONDS, MAX_CPU_SECONDS}) < 0 && errno != EPERM)
        return fail_errno(err, "limit the CPU time");
    if (!confine(&confinement, err))
        return false;
    while (receive(&request, sizeof request))
        if (!compare(&request, err))
            return false;
    return true;
}

int main(void)
{
    struct error err;

    if (serve(&err))
        _exit(0);
    dprintf(STDERR_FILENO, "%s", err.message);
    _exit(1);
}
