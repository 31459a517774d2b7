#include "libcontainer-c/warden/artifacts.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/warden/artifact_target.h"
#include "libcontainer-c/warden/redactor.h"
#include "spec/autorun.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The workload chooses the paths, and a huge receipt would rotate other executions' records away. So the
 * lists are bounded in bytes. That of the artifacts grows with artifacts.maxFiles, within these counts. */
enum {
    MAX_DEPTH = 32,
    MAX_PATH_BYTES = 1024,
    ENTRY_BYTES = 110, /* about what an entry takes besides its path */
    ROOM_PER_ARTIFACT = 256,
    MIN_ARTIFACTS_WITH_ROOM = 1000,
    MAX_ARTIFACTS_WITH_ROOM = 100000,
    ROOM_FOR_SKIPS = 64 << 10,
    ROOM_FOR_LOSSES = 32 << 10,
    MAX_SHOWN_PATH_BYTES = 256,
};

#define UNREADABLE "it could not be read"

struct room {
    size_t bytes;
    uint64_t unlisted; /* the entries that did not fit */
};

struct handover {
    struct arena *arena;
    const struct artifact_request *request;
    struct outcome *outcome;
    const char *host_path; /* where the artifacts come to be */
    uint64_t bytes_left, empty_directories;
    size_t room_for_artifacts;
    struct room for_skips, for_losses;
};

/* Something in /output. */
struct entry {
    int directory;
    const char *name;
    const char *path;
    unsigned depth;
    struct stat status; /* all zeros if the entry could not be examined */
};

/* Why an entry stays behind. */
struct cause {
    struct error error;
    const char *key; /* the policy key behind the error; may be NULL */
};

static bool over_limit(struct cause *cause, const char *key, const char *reason)
{
    cause->key = key;
    return fail(&cause->error, "%s", reason);
}

/* A printable path has only these two characters that JSON doubles. */
static size_t listed_size(const char *path)
{
    size_t size = ENTRY_BYTES;

    for (; *path; path++)
        size += *path == '"' || *path == '\\' ? 2 : 1;
    return size;
}

/* The path as a list shows it, or NULL if the list is full. Secrets go first: once a path is cut or mended,
 * they could no longer be recognised. */
static const char *take_room(const struct handover *handover, struct room *room, const char *path)
{
    OWNED_ARENA arena = {0};
    const char *redacted = redact_text(&arena, handover->request->secrets, path);
    char *shown = arena_format(&arena, "%.*s%s", MAX_SHOWN_PATH_BYTES, redacted,
                               strlen(redacted) > MAX_SHOWN_PATH_BYTES ? "..." : "");

    text_make_printable(shown);
    if (listed_size(shown) > room->bytes) {
        room->unlisted++;
        return NULL;
    }
    room->bytes -= listed_size(shown);
    return arena_strdup(handover->arena, shown);
}

static void add_loss(struct arena *arena, struct outcome *outcome, const char *path, const char *reason,
                     const char *key)
{
    LIST_PUSH(
        arena, outcome->losses,
        (struct loss){arena_format(arena, ARTIFACT_SUBJECT "%s", path), arena_strdup(arena, reason), key});
}

static void lose(struct handover *handover, const char *path, const struct cause *cause)
{
    const char *shown = take_room(handover, &handover->for_losses, path);

    if (shown)
        add_loss(handover->arena, handover->outcome, shown, cause->error.message, cause->key);
}

/* Without privilege, runcage could not read what the workload made unreadable. But it owns the files then,
 * and so may change their mode. */
static struct entry entry_at(struct arena *arena, const struct entry *parent, int directory, const char *name)
{
    struct entry entry = {.directory = directory, .name = name, .path = name};

    if (parent) {
        entry.path = arena_format(arena, "%s/%s", parent->path, name);
        entry.depth = parent->depth + 1;
    }
    if (fstatat(directory, name, &entry.status, AT_SYMLINK_NOFOLLOW) < 0)
        entry.status = (struct stat){0};

    const mode_t mode = entry.status.st_mode;
    const mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_ISREG(mode) ? S_IRUSR : 0;
    if ((mode & needed) != needed)
        (void)!fchmodat(directory, name, needed, 0);
    return entry;
}

/* Returns the directory, or -1. */
static int list_entry(struct arena *arena, const struct entry *entry, string_list *names, struct error *err)
{
    OWNED_FD directory =
        openat(entry->directory, entry->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (entry->depth >= MAX_DEPTH)
        fail(err, "it is nested too deeply");
    else if (directory < 0)
        fail_errno(err, UNREADABLE);
    else if (directory_list(arena, directory, ".", LIST_ALL, names, err))
        return fd_take(&directory);
    return -1;
}

/* Names each file and symlink at or below the entry as lost, and returns whether there was one. FIFOs,
 * sockets and devices hold no data. */
static bool lose_tree(struct handover *handover, const struct entry *entry, const struct cause *cause)
{
    const mode_t mode = entry->status.st_mode;
    OWNED_ARENA arena = {0};
    string_list names = {0};
    struct error unlisted;
    OWNED_FD directory = S_ISDIR(mode) ? list_entry(&arena, entry, &names, &unlisted) : -1;
    bool lost = false;

    if (S_ISFIFO(mode) || S_ISSOCK(mode) || S_ISCHR(mode) || S_ISBLK(mode))
        return false;
    if (directory < 0) {
        lose(handover, entry->path, cause);
        return true;
    }
    FOR_EACH (name, names) {
        OWNED_ARENA for_path = {0};
        const struct entry inner = entry_at(&for_path, entry, directory, *name);

        lost |= lose_tree(handover, &inner, cause);
    }
    return lost;
}

static void skip(struct handover *handover, const struct entry *entry, const struct cause *cause)
{
    struct arena *arena = handover->arena;
    const bool lost = lose_tree(handover, entry, cause);
    const char *shown = take_room(handover, &handover->for_skips, entry->path);
    const char *reason = cause->error.message;

    if (shown)
        LIST_PUSH(arena, handover->outcome->artifacts_skipped,
                  (struct skipped_file){shown,
                                        cause->key ? arena_format(arena, "%s (%s)", reason, cause->key)
                                                   : arena_strdup(arena, reason),
                                        lost});
}

static bool check_name(const struct handover *handover, const struct entry *entry, struct error *err)
{
    if (holds_secret(handover->request->secrets, entry->path, strlen(entry->path)))
        return fail(err, "its name holds a secret");
    if (!text_is_printable(entry->name))
        return fail(err, "its name is not printable text");
    return strlen(entry->path) <= MAX_PATH_BYTES || fail(err, "its path is too long");
}

static bool check_autorun(const struct handover *handover, const struct entry *entry, const char *opening,
                          struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *reason = autorun_reason(path_resolve(&arena, handover->host_path, entry->path), opening);

    return !reason || fail(err, "%s", reason);
}

/* A sparse file counts at the size that it would have once copied. One that is read counts even if it is
 * then skipped, or there would be no bound on the reading. */
static bool charge_file(struct handover *handover, const struct entry *entry, struct cause *cause)
{
    const uint64_t size = (uint64_t)entry->status.st_size;

    if (handover->outcome->artifacts.count >= handover->request->max_files)
        return over_limit(cause, "artifacts.maxFiles", "there are too many files");
    if (size > handover->bytes_left)
        return over_limit(cause, "artifacts.maxBytes", "it would take the artifacts over their size limit");
    if (listed_size(entry->path) > handover->room_for_artifacts)
        return over_limit(cause, "artifacts.maxFiles", "the receipt has no room for its path");
    handover->bytes_left -= size;
    return true;
}

static bool take_file(struct handover *handover, const struct entry *entry, struct target *to,
                      struct cause *cause)
{
    struct arena *arena = handover->arena;
    struct error *err = &cause->error;
    OWNED_FD source = openat(entry->directory, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct delivery delivery = {
        .name = entry->name, .source = source, .mode = autorun_safe_mode(entry->status.st_mode)};
    char opening[AUTORUN_OPENING_BYTES + 1] = "";
    bool has_secret = false;

    if (source < 0 || pread(source, opening, AUTORUN_OPENING_BYTES, 0) < 0)
        return fail_errno(err, UNREADABLE);

    /* An engine's overlay may copy up only a file's attributes, and what we read is then all zeros. */
    if (fgetxattr(source, "trusted.overlay.metacopy", NULL, 0) >= 0)
        return fail(err, "its content is still in the image (copy it here instead of moving or linking it)");
    if (!check_autorun(handover, entry, opening, err) || !charge_file(handover, entry, cause))
        return false;
    if (!file_find_secret(handover->request->secrets, source, &has_secret))
        return fail_errno(err, UNREADABLE);
    if (has_secret)
        return fail(err, "it holds a secret");
    if (!target_deliver(to, &delivery, err))
        return false;
    handover->room_for_artifacts -= listed_size(entry->path);
    LIST_PUSH(arena, handover->outcome->artifacts,
              (struct hashed_file){.path = arena_strdup(arena, entry->path),
                                   .bytes = delivery.bytes,
                                   .sha256 = arena_strdup(arena, delivery.hash.hex)});
    return true;
}

/* /output is read from the overlay's upper layer. When a directory of the base is renamed, that layer gets
 * only a pointer to it, and the files stay below. */
static void lose_what_is_in_base(struct handover *handover, int directory, const char *path)
{
    if (getxattr(fd_link(directory).path, "trusted.overlay.redirect", NULL, 0) >= 0)
        lose(handover, path,
             &(struct cause){.error.message = "it was moved here from the base, where its files still are "
                                              "(copy it instead)"});
}

static void take_all(struct handover *handover, const struct entry *parent, int directory, string_list names,
                     struct target *to);

static bool take_empty_directory(struct handover *handover, struct target *target, struct cause *cause)
{
    if (handover->request->destination == INTO_RESPONSE)
        return fail(&cause->error, "it is an empty folder, and a response holds only files");
    if (handover->empty_directories++ >= handover->request->max_files)
        return over_limit(cause, "artifacts.maxFiles", "there are too many empty folders");
    return target_make(target, &cause->error);
}

static bool take_directory(struct handover *handover, const struct entry *entry, struct target *to,
                           struct cause *cause)
{
    struct error *err = &cause->error;
    OWNED_ARENA arena = {0};
    string_list names = {0};
    OWNED_FD directory = list_entry(&arena, entry, &names, err);
    struct target below = {handover->request, to, entry->name, -1, autorun_safe_mode(entry->status.st_mode)};

    if (directory < 0)
        return false;
    lose_what_is_in_base(handover, directory, entry->path);

    const bool taken = check_autorun(handover, entry, NULL, err) && target_claim(&below, err) &&
                       (names.count > 0 || take_empty_directory(handover, &below, cause));
    if (taken)
        take_all(handover, entry, directory, names, &below);
    fd_close(&below.fd);
    return taken;
}

static bool take_entry(struct handover *handover, const struct entry *entry, struct target *to,
                       struct cause *cause)
{
    const mode_t mode = entry->status.st_mode;

    if (!check_name(handover, entry, &cause->error))
        return false;
    if (S_ISDIR(mode))
        return take_directory(handover, entry, to, cause);
    if (S_ISREG(mode))
        return take_file(handover, entry, to, cause);
    if (S_ISLNK(mode))
        return fail(&cause->error, "it is not a regular file but a symlink (copy what it points to)");
    return fail(&cause->error, mode ? "it is not a regular file" : UNREADABLE);
}

/* `parent` is NULL for /output itself. */
static void take_all(struct handover *handover, const struct entry *parent, int directory, string_list names,
                     struct target *to)
{
    FOR_EACH (name, names) {
        OWNED_ARENA arena = {0};
        const struct entry entry = entry_at(&arena, parent, directory, *name);
        struct cause cause = {0};

        if (!take_entry(handover, &entry, to, &cause))
            skip(handover, &entry, &cause);
    }
}

static const char *host_path_of(struct arena *arena, const struct artifact_request *request)
{
    const char *directory =
        request->destination == INTO_RESPONSE ? OUTPUT_PLACE : fd_path(arena, request->directory);

    return directory && request->destination == INTO_SUBDIRECTORY
               ? path_resolve(arena, directory, request->execution)
               : directory;
}

static void count_unlisted(const struct handover *handover)
{
    struct arena *arena = handover->arena;
    const uint64_t skips = handover->for_skips.unlisted;
    const uint64_t losses = handover->for_losses.unlisted;

    if (skips > 0)
        LIST_PUSH(arena, handover->outcome->artifacts_skipped,
                  (struct skipped_file){"...", arena_format(arena, "%" PRIu64 " more were skipped", skips),
                                        losses > 0});
    if (losses > 0)
        add_loss(arena, handover->outcome, "...",
                 arena_format(arena, "%" PRIu64 " more were not handed over", losses), NULL);
}

void artifacts_hand_over(struct arena *arena, int output, const struct artifact_request *request,
                         struct outcome *outcome)
{
    const size_t with_room = MIN(MAX(request->max_files, MIN_ARTIFACTS_WITH_ROOM), MAX_ARTIFACTS_WITH_ROOM);
    struct handover handover = {.arena = arena,
                                .request = request,
                                .outcome = outcome,
                                .host_path = host_path_of(arena, request),
                                .bytes_left = request->max_bytes,
                                .room_for_artifacts = with_room * ROOM_PER_ARTIFACT,
                                .for_skips.bytes = ROOM_FOR_SKIPS,
                                .for_losses.bytes = ROOM_FOR_LOSSES};
    struct target top = {.request = request, .fd = request->directory};
    struct target own = {request, &top, request->execution, -1, 0755};
    string_list names = {0};
    struct error err;

    (void)!chmod(fd_link(output).path, S_IRWXU);
    if (!(handover.host_path || fail_errno(&err, "the artifact directory could not be found")) ||
        !directory_list(arena, output, ".", LIST_ALL, &names, &err)) {
        artifacts_withhold(arena, err.message, outcome);
        return;
    }
    lose_what_is_in_base(&handover, output, ".");
    take_all(&handover, NULL, output, names, request->destination == INTO_SUBDIRECTORY ? &own : &top);
    fd_close(&own.fd);
    count_unlisted(&handover);
}

void artifacts_withhold(struct arena *arena, const char *reason, struct outcome *outcome)
{
    LIST_PUSH(arena, outcome->artifacts_skipped,
              (struct skipped_file){".", arena_strdup(arena, reason), true});
    add_loss(arena, outcome, ".", reason, NULL);
}
