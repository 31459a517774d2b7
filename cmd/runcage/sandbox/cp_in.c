/* Copies the host's files into a sandbox. They are chosen as the inputs of `once` are, so secret files stay
 * behind. */
#include "cmd/runcage/sandbox/cp.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/admission/inputs.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

static bool await_end(struct copy *copy, int connection, const void *subject, struct error *err)
{
    struct bytes piece;

    (void)subject;
    do
        if (!copy_receive(copy, connection, &piece, err))
            return false;
    while (piece.length > 0);
    return true;
}

/* Sends all that `file` yields, which must have the hash `sha256` unless that is NULL. A connection that
 * takes no more is no failure here: the operation's end will say why. */
static bool send_file(int connection, int file, const char *name, const char *sha256, struct error *err)
{
    static char buffer[MAX_SESSION_PAYLOAD];
    struct hasher hasher = hasher_begin();

    for (ssize_t got; (got = read(file, buffer, sizeof buffer)) != 0;) {
        if (got < 0 && (errno == EAGAIN || errno == EINTR)) {
            (void)poll(&(struct pollfd){file, POLLIN, 0}, 1, -1);
            continue;
        }
        if (got < 0)
            return fail_errno(err, "read %s", name);
        if (!session_send(connection, SESSION_INPUT, buffer, (size_t)got))
            return true;
        hasher_add(&hasher, buffer, sha256 ? (size_t)got : 0);
    }
    if (sha256 && !text_equal(hasher_end(&hasher).hex, sha256))
        return fail(err, "%s changed while it was being copied", name);
    (void)!session_send(connection, SESSION_INPUT_END, NULL, 0);
    return true;
}

static bool copy_stdin(struct copy *copy, struct error *err)
{
    const char *words[] = {OPERATION_WRITE, copy->destination};

    if (text_ends_with(copy->destination, "/"))
        return fail(err, "standard input has no name, so the destination must be a file's");

    const int connection = copy_start(copy, STRINGS_OF(words), await_end, NULL, err);
    return connection >= 0 && send_file(connection, STDIN_FILENO, "standard input", NULL, err) &&
           copy_finish_all(copy, err);
}

static bool write_file(struct copy *copy, string_list words, const struct supplied_file *file,
                       struct error *err)
{
    struct error why;
    OWNED_FD source = inputs_open_file(file, &why);

    if (source < 0) {
        copy_report(copy, &why);
        return true;
    }

    const int connection = copy_start(copy, words, await_end, NULL, err);
    if (connection >= 0 && !send_file(connection, source, file->path, file->sha256, &why)) {
        copy_abandon_last(copy);
        copy_report(copy, &why);
    }
    return connection >= 0;
}

/* `top` is where the source itself goes. */
static bool start_entry(struct copy *copy, const char *top, const struct supplied_file *file,
                        struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *path = file->beneath ? arena_format(&arena, "%s/%s", top, file->beneath) : top;
    const char *mode = arena_format(&arena, OPTION_MODE "%u", file->mode & (ACCESSPERMS | S_ISVTX));
    const char *time =
        arena_format(&arena, OPTION_TIME "%jd.%ld", (intmax_t)file->times[1].tv_sec, file->times[1].tv_nsec);
    const char *for_file[] = {OPERATION_WRITE, path, mode, time};
    const char *for_link[] = {OPERATION_SYMLINK, path, file->link_target, time};
    const char *for_directory[] = {OPERATION_MKDIR, path, mode, time, OPTION_EXISTING};

    if (S_ISREG(file->mode))
        return write_file(copy, STRINGS_OF(for_file), file, err);
    return copy_start(copy, S_ISLNK(file->mode) ? STRINGS_OF(for_link) : STRINGS_OF(for_directory), await_end,
                      NULL, err) >= 0;
}

/* The list is depth first. */
static bool has_children(struct supplied_files files, const struct supplied_file *file)
{
    return file + 1 < files.items + files.count && path_within(file[1].path, file->path);
}

/* A directory gets its time only once nothing more is made in it. Until then its children make it. One that
 * others may not enter is made beforehand, or they could read its files meanwhile. */
static bool send_tree(struct copy *copy, const char *top, struct supplied_files files, struct error *err)
{
    FOR_EACH (file, files) {
        const bool is_parent = has_children(files, file);
        const bool is_private = is_parent && !(file->mode & S_IXOTH);

        if ((!is_parent || is_private) && !start_entry(copy, top, file, err))
            return false;
        if (is_private && !copy_finish_all(copy, err))
            return false;
    }
    if (!copy_finish_all(copy, err))
        return false;
    FOR_EACH (file, files)
        if (has_children(files, file) && !start_entry(copy, top, file, err))
            return false;
    return copy_finish_all(copy, err);
}

/* Admission calls each path an input, which is the word of `once --input`. */
static const char *without_input_word(const char *subject)
{
    static const char word[] = "input ";

    return text_starts_with(subject, word) ? subject + strlen(word) : subject;
}

/* Searches by the sandbox's profile, and by the size that its disk was given. */
static bool gather(const struct copy *copy, struct inputs *inputs, struct error *err)
{
    struct arena *arena = copy->call->arena;
    OWNED_ADMISSION admission = admission_begin(arena, TO_CREATE);
    struct runtime runtime = copy->call->runtime;
    const char *source = copy->source;
    struct session_record record;

    if (!lasting_read(arena, &runtime, copy->id, &record, err))
        return false;
    runtime.profile = record.profile;
    if (!admission_choose_profile(&admission, &runtime, err))
        return false;
    admission_edit_profile(&admission)->limits[LIMIT_SCRATCH] =
        record.disk_bytes ? record.disk_bytes : NO_LIMIT;
    if (!inputs_gather(&admission, (string_list){&source, 1, 0}, inputs, err))
        return false;
    FOR_EACH (decision, inputs->decisions)
        log_warning("%s %s%s%s", text_equal(decision->action, "removed") ? "left out" : decision->action,
                    without_input_word(decision->subject), decision->detail ? ": " : "",
                    decision->detail ? decision->detail : "");
    return true;
}

static void inputs_close(struct inputs *inputs)
{
    FOR_EACH (source, inputs->sources)
        fd_close(source);
}

bool copy_in(struct copy *copy, struct error *err)
{
    CLEANUP(inputs_close) struct inputs inputs = {.for_lasting = true};
    struct file_entry there = {0};

    if (text_equal(copy->source, "-"))
        return copy_stdin(copy, err);

    const bool exists = copy_stat(copy, copy->destination, &there, err);
    if ((!exists && err->code != ENOENT) || !gather(copy, &inputs, err))
        return false;

    const bool is_tree = S_ISDIR(inputs.files.items[0].mode);
    const bool wants_directory =
        text_ends_with(copy->destination, "/") || text_ends_with(copy->destination, "/.");
    if (exists && !S_ISDIR(there.mode) && (is_tree || wants_directory))
        return fail(err, "%s in the sandbox is not a directory", copy->destination);

    const char *name = copy_source_name(copy);
    const bool goes_inside = exists ? S_ISDIR(there.mode) : wants_directory && !is_tree;
    if (goes_inside && (name || !is_tree))
        return send_tree(
            copy, arena_format(copy->call->arena, "%s/%s", copy->destination, inputs.files.items[0].path),
            inputs.files, err);

    /* A directory that only receives the source's contents keeps its own owner and mode. */
    const size_t skipped = goes_inside;
    return send_tree(copy, copy->destination,
                     (struct supplied_files){inputs.files.items + skipped, inputs.files.count - skipped, 0},
                     err);
}
