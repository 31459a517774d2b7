/* Turns the list of changes into a patch and its sum, with the help of the diff program. */
#include "libcontainer-c/changes/internal.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/own_binary.h"
#include "libcontainer-c/linux/program.h"
#include "libcontainer-c/linux/unix_socket.h"
#include "libcontainer-c/protocol/diff.h"
#include "libcontainer-c/warden/redactor.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The patch is held in memory, and `git apply` takes none of 1GiB or more. */
enum { MAX_PATCH_BYTES = 512 << 20 };

#define NOT_IN_PATCH "not in the patch"

struct differ {
    struct survey *survey;
    struct diff *diff;
    pid_t pid; /* 0 until the diff program is needed */
    int socket, errors;
    uint64_t insertions, deletions;
    bool wants_objects; /* then the "patch" gets what an object file holds */
};

/* One side of a file's part of the patch. */
struct side {
    uint32_t mode;
    struct bytes content;
};

static void differ_close(struct differ *differ)
{
    fd_close(&differ->socket);
    fd_close(&differ->errors);
    if (differ->pid > 0 && kill(differ->pid, SIGKILL) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(differ->pid, NULL, 0));
}

static bool start_program(struct differ *differ, struct error *err)
{
    const char *path = own_helper_path(differ->survey->arena, DIFF_PROGRAM, err);
    OWNED_FD theirs = -1;

    if (!path || !unix_pair(SOCK_STREAM, &differ->socket, &theirs, err))
        return false;
    differ->errors = memfd_create("errors", MFD_CLOEXEC);
    if (differ->errors < 0)
        return fail_errno(err, "make a file in memory");

    const int fds[] = {theirs, differ->diff->patch >= 0 ? differ->diff->patch : differ->errors,
                       differ->errors};
    differ->pid = program_start((const char *const[]){path, NULL}, fds, COUNT_OF(fds), err);
    return differ->pid > 0;
}

static bool send_all(int socket, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        const ssize_t sent =
            TEMP_FAILURE_RETRY(send(socket, (const char *)bytes + done, length - done, MSG_NOSIGNAL));

        if (sent < 0)
            return false;
        done += (size_t)sent;
    }
    return true;
}

static bool fail_as_program(const struct differ *differ, struct error *err)
{
    char said[256] = "";

    (void)!pread(differ->errors, said, sizeof said - 1, 0);
    text_make_printable(said);
    return fail(err, DIFF_PROGRAM " failed: %s", *said ? said : "it died, or used up its 120s of CPU time");
}

static bool ask_program(struct differ *differ, const char *path, struct side before, struct side after,
                        struct diff_counts *sum, struct error *err)
{
    const struct diff_request request = {before.mode,
                                         after.mode,
                                         (uint32_t)strlen(path),
                                         (uint32_t)before.content.length,
                                         (uint32_t)after.content.length,
                                         differ->diff->patch >= 0,
                                         differ->wants_objects};
    struct diff_counts counts;

    if (!before.mode && !after.mode)
        return true;
    if (differ->pid == 0 && !start_program(differ, err))
        return false;
    if (!send_all(differ->socket, &request, sizeof request) ||
        !send_all(differ->socket, path, request.path_length) ||
        !send_all(differ->socket, before.content.data, before.content.length) ||
        !send_all(differ->socket, after.content.data, after.content.length) ||
        TEMP_FAILURE_RETRY(recv(differ->socket, &counts, sizeof counts, MSG_WAITALL)) != sizeof counts)
        return fail_as_program(differ, err);
    *sum = (struct diff_counts){sum->insertions + counts.insertions, sum->deletions + counts.deletions,
                                sum->is_binary || counts.is_binary};
    return !request.wants_patch || request.wants_objects ||
           lseek(differ->diff->patch, 0, SEEK_CUR) <= MAX_PATCH_BYTES ||
           fail(err, "the patch is larger than 512MiB (an apply has no such limit)");
}

static uint32_t git_mode(mode_t mode)
{
    return S_ISLNK(mode) ? S_IFLNK : !S_ISREG(mode) ? 0 : S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
}

static void count_file(struct differ *differ, const struct change *change, struct diff_counts counts)
{
    struct arena *arena = differ->survey->arena;
    const char *kind = !version_has_content(&change->before)       ? " (new)"
                       : !version_has_content(&change->after)      ? " (deleted)"
                       : change->before.mode != change->after.mode ? " (mode)"
                                                                   : "";
    const char *lines =
        counts.is_binary ? "binary" : arena_format(arena, "+%u -%u", counts.insertions, counts.deletions);

    LIST_PUSH(arena, differ->diff->files,
              arena_format(arena, "%s | %s%s", path_for_people(differ->survey, change->path), lines, kind));
    differ->insertions += counts.insertions;
    differ->deletions += counts.deletions;
}

/* The sum still counts the file, which has changed all the same. */
static bool leave_out(struct differ *differ, const struct change *change, const char *why)
{
    struct arena *arena = differ->survey->arena;

    if (differ->diff->patch >= 0)
        note(differ->survey, NOTE_MAJOR, change->path, NOT_IN_PATCH, why);
    LIST_PUSH(arena, differ->diff->files,
              arena_format(arena, "%s | %s", path_for_people(differ->survey, change->path), why));
    return true;
}

static bool is_too_large(const struct version *version)
{
    return S_ISREG(version->mode) && version->size > MAX_DIFFED_BYTES;
}

static bool diff_file(struct differ *differ, struct change *change, struct error *err)
{
    struct survey *survey = differ->survey;
    const granted_list secrets = survey->review->secrets;
    OWNED_ARENA arena = {0};
    struct side before = {.mode = git_mode(change->before.mode)};
    struct side after = {.mode = git_mode(change->after.mode)};
    struct diff_counts counts = {0};

    if (git_refuses_path(change->path, change->after.mode))
        return leave_out(differ, change, "git refuses its name");
    if (is_too_large(&change->before) || is_too_large(&change->after))
        return leave_out(differ, change, "it is larger than 128MiB");
    if (!version_load(&arena, survey, &change->before, &before.content, err) ||
        !version_load(&arena, survey, &change->after, &after.content, err))
        return err->code == ESTALE && leave_out(differ, change, err->message);
    if (holds_secret(secrets, change->path, strlen(change->path)) ||
        holds_secret(secrets, before.content.data, before.content.length) ||
        holds_secret(secrets, after.content.data, after.content.length))
        return leave_out(differ, change, "it holds a secret");

    /* To git, a file that becomes a link is removed and made anew. */
    const bool is_same_kind = (before.mode & S_IFMT) == (after.mode & S_IFMT);
    const bool is_same_content = is_same_kind && text_equal(change->before.sha256, change->after.sha256);
    const bool shows = before.mode != after.mode || !is_same_content;

    /* For a binary file of which only the mode changes, libgit2 would print a patch that git refuses. */
    if (is_same_content)
        before.content.length = after.content.length = 0;
    if (shows &&
        (!ask_program(differ, change->path, before, is_same_kind ? after : (struct side){0}, &counts, err) ||
         (!is_same_kind && !ask_program(differ, change->path, (struct side){0}, after, &counts, err))))
        return false;
    count_file(differ, change, counts);
    return true;
}

/* What a directory holds need not follow it at once: "a.txt" sorts between "a" and "a/b". */
static bool has_changes_below(change_list changes, const struct change *directory)
{
    const size_t length = strlen(directory->path);

    for (const struct change *next = directory + 1;
         next < changes.items + changes.count && text_starts_with(next->path, directory->path); next++)
        if ((unsigned char)next->path[length] >= '/')
            return next->path[length] == '/';
    return false;
}

static void note_what_git_lacks(struct survey *survey, const struct change *change)
{
    const mode_t before = change->before.mode, after = change->after.mode;
    const mode_t usual = S_ISDIR(after) ? S_IFDIR | 0755 : git_mode(after);

    if (S_ISDIR(before) != S_ISDIR(after) && !has_changes_below(survey->changes, change))
        note(survey, NOTE_MINOR, change->path, NOT_IN_PATCH,
             S_ISDIR(after) ? "a new, empty directory" : "an empty directory that was removed");
    else if (after && !S_ISLNK(after) && after != before &&
             (after != usual ||
              ((before & S_IFMT) == (after & S_IFMT) && git_mode(before) == git_mode(after))))
        note(survey, NOTE_MINOR, change->path, NOT_IN_PATCH,
             arena_format(survey->arena, "its mode, %04o", after & ALLPERMS));
}

static const char *sum_up(const struct differ *differ, size_t directories, bool in_git)
{
    struct arena *arena = differ->survey->arena;
    const size_t files = differ->diff->files.count;

    if (files > 0)
        return arena_format(arena,
                            "%zu file%s changed, %" PRIu64 " insertion%s(+), %" PRIu64 " deletion%s(-)",
                            files, plural(files), differ->insertions, plural(differ->insertions),
                            differ->deletions, plural(differ->deletions));
    if (directories > 0)
        return arena_format(arena, "%zu director%s changed", directories, directories == 1 ? "y" : "ies");
    return in_git ? "no changes outside .git" : "no changes";
}

bool changes_diff(struct review *review, bool with_patch, struct diff *diff, struct error *err)
{
    OWNED_SURVEY survey;
    CLEANUP(differ_close) struct differ differ = {&survey, diff, .socket = -1, .errors = -1};
    size_t directories = 0;
    bool in_git = false;

    if (!survey_open(&survey, review, LOCK_SH, err) || !survey_list_changes(&survey, err))
        return false;
    if (with_patch && (diff->patch = memfd_create("patch", MFD_CLOEXEC)) < 0)
        return fail_errno(err, "make a file in memory");
    FOR_EACH (change, survey.changes) {
        if (git_part(survey.baseline, change->path)) {
            in_git = true;
            continue;
        }
        if (with_patch)
            note_what_git_lacks(&survey, change);
        if (!version_has_content(&change->before) && !version_has_content(&change->after))
            directories++;
        else if (!diff_file(&differ, change, err))
            return fail_within(err, "%s", path_for_people(&survey, change->path));
    }
    survey_release(&survey);
    diff->count = survey.changes.count + survey.masked.count + review->incomplete;
    diff->sum = sum_up(&differ, directories, in_git);
    return !with_patch || lseek(diff->patch, 0, SEEK_SET) == 0 || fail_errno(err, "rewind the patch");
}

/* An object that the host has is never replaced, and git reads none of its own temporary files. */
static bool is_new_object_file(const struct survey *survey, const struct change *change)
{
    const char *part = git_part(survey->baseline, change->path);

    return part && S_ISREG(change->after.mode) && !change->after.entry &&
           (fnmatch("objects/\?\?/[0-9a-f]*", part, 0) == 0 || fnmatch("objects/pack/*.pack", part, 0) == 0);
}

static bool search_object_file(struct differ *differ, struct change *change, const char **reason,
                               struct error *err)
{
    OWNED_ARENA arena = {0};
    const int content = differ->diff->patch;
    struct side file = {.mode = S_IFREG};
    struct diff_counts counts = {.is_binary = is_too_large(&change->after)};
    bool found = false;

    if (ftruncate(content, 0) < 0 || lseek(content, 0, SEEK_SET) < 0)
        return fail_errno(err, "empty a file in memory");
    if (!counts.is_binary && !(version_load(&arena, differ->survey, &change->after, &file.content, err) &&
                               ask_program(differ, change->path, (struct side){0}, file, &counts, err)))
        return false;
    if (!file_find_secret(differ->survey->review->secrets, content, &found))
        return fail_errno(err, "search it");
    *reason = found              ? "a new git object holds a secret"
              : counts.is_binary ? "a new git object is too large or too damaged to search for secrets"
                                 : NULL;
    return true;
}

bool git_objects_search(struct survey *survey, const char **reason, struct error *err)
{
    OWNED_DIFF diff = NO_DIFF;
    CLEANUP(differ_close)
    struct differ differ = {survey, &diff, .socket = -1, .errors = -1, .wants_objects = true};

    if (survey->review->secrets.count == 0)
        return true;
    if ((diff.patch = memfd_create("objects", MFD_CLOEXEC)) < 0)
        return fail_errno(err, "make a file in memory");
    FOR_EACH (change, survey->changes)
        if (!*reason && is_new_object_file(survey, change) &&
            !search_object_file(&differ, change, reason, err))
            return fail_within(err, "%s", path_for_people(survey, change->path));
    return true;
}

bool changes_search_objects(struct review *review, const char **reason, struct error *err)
{
    OWNED_SURVEY survey;

    return survey_open(&survey, review, LOCK_SH, err) && survey_list_changes(&survey, err) &&
           git_objects_search(&survey, reason, err);
}

void diff_close(struct diff *diff)
{
    fd_close(&diff->patch);
}
