#include "libcontainer-c/warden/artifacts.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/warden/artifact_target.h"
#include "libcontainer-c/warden/redactor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* The workload chooses the paths, and a huge receipt would rotate other executions' records away. So both
 * lists are bounded in bytes. That of the artifacts grows with artifacts.maxFiles, within these counts. */
enum {
    MOST_DEPTH = 32,
    MOST_PATH_BYTES = 1024,
    ENTRY_BYTES = 110, /* about what an entry takes besides its path */
    ROOM_PER_ARTIFACT = 256,
    LEAST_ARTIFACTS_WITH_ROOM = 1000,
    MOST_ARTIFACTS_WITH_ROOM = 100000,
    ROOM_FOR_SKIPS = 64 << 10,
    MOST_SKIPPED_PATH_BYTES = 256,
};

struct handover {
    struct arena *arena;
    const struct artifact_order *order;
    struct outcome *outcome;
    uint64_t bytes_left;
    size_t room_for_artifacts, room_for_skips;
    uint64_t unlisted_skips;
};

/* Something in /output. */
struct entry {
    int folder;
    const char *name;
    const char *path;
    unsigned depth;
};

/* A printable path has only these two characters that JSON doubles. */
static size_t listed_size(const char *path)
{
    size_t size = ENTRY_BYTES;

    for (; *path; path++)
        size += *path == '"' || *path == '\\' ? 2 : 1;
    return size;
}

/* Secrets go first: once a path is cut or mended, they could no longer be recognised. */
static void skip(struct handover *handover, const char *path, const char *reason)
{
    OWNED_ARENA arena = {0};
    const char *redacted = redact_text(&arena, handover->order->secrets, path);
    char *shown = arena_format(&arena, "%.*s%s", MOST_SKIPPED_PATH_BYTES, redacted,
                               strlen(redacted) > MOST_SKIPPED_PATH_BYTES ? "..." : "");

    text_make_printable(shown);
    if (listed_size(shown) > handover->room_for_skips) {
        handover->unlisted_skips++;
        return;
    }
    handover->room_for_skips -= listed_size(shown);
    LIST_PUSH(handover->arena, handover->outcome->artifacts_skipped,
              (struct skipped_file){arena_strdup(handover->arena, shown), reason});
}

/* This and the functions like it return why an entry is skipped, or NULL. */
static const char *judge_name(const struct handover *handover, const struct entry *entry)
{
    if (holds_secret(handover->order->secrets, entry->path, strlen(entry->path)))
        return "its name holds a secret";
    if (!text_is_printable(entry->name))
        return "its name is not printable text";

    /* Shells, git and editors act on such files without being asked. */
    if (entry->name[0] == '.')
        return "its name starts with a dot";
    return strlen(entry->path) > MOST_PATH_BYTES ? "its path is too long" : NULL;
}

static const char *copy_file(struct handover *handover, const struct entry *entry, struct target *to)
{
    OWNED_FD source = openat(entry->folder, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct hashed_file copied = {0};
    struct digest hash;
    bool has_secret = false;

    if (source < 0 || !file_find_secret(handover->order->secrets, source, &has_secret))
        return "it could not be read";
    if (has_secret)
        return "it holds a secret";

    OWNED_FD copy = target_create_file(to, entry->name, handover->order);
    if (copy < 0)
        return "it could not be created";
    if (!digest_copy(source, copy, &copied.bytes, &hash)) {
        (void)unlinkat(to->fd, entry->name, 0);
        return "it could not be written";
    }
    copied.path = arena_strdup(handover->arena, entry->path);
    copied.sha256 = arena_strdup(handover->arena, hash.hex);
    handover->room_for_artifacts -= listed_size(entry->path);
    LIST_PUSH(handover->arena, handover->outcome->artifacts, copied);
    return NULL;
}

/* A sparse file counts at the size that it would have once copied. One that is read counts even if it is
 * then skipped, or there would be no bound on the reading. */
static const char *take_file(struct handover *handover, const struct entry *entry, uint64_t size,
                             struct target *to)
{
    if (target_holds(to, entry->name))
        return "something of that name exists already";
    if (handover->outcome->artifacts.count >= handover->order->max_files)
        return "over artifacts.maxFiles";
    if (size > handover->bytes_left)
        return "over artifacts.maxBytes";
    if (listed_size(entry->path) > handover->room_for_artifacts)
        return "the receipt has no room for its path (artifacts.maxFiles)";
    handover->bytes_left -= size;
    return copy_file(handover, entry, to);
}

static const char *take_contents(struct handover *handover, int folder, const char *prefix, unsigned depth,
                                 struct target *to);

static const char *take_folder(struct handover *handover, const struct entry *entry, struct target *to)
{
    OWNED_ARENA arena = {0};
    OWNED_FD folder = openat(entry->folder, entry->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct target below = {to, entry->name, -1};

    if (entry->depth >= MOST_DEPTH)
        return "it is nested too deeply";
    if (!target_claim(&below))
        return "something of that name exists already, and is not a folder that runcage made";

    const char *reason =
        take_contents(handover, folder, arena_format(&arena, "%s/", entry->path), entry->depth + 1, &below);
    fd_close(&below.fd);
    return reason;
}

static const char *take_entry(struct handover *handover, const struct entry *entry, struct target *to)
{
    const char *reason = judge_name(handover, entry);
    struct stat status;

    if (reason)
        return reason;
    if (fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return "it could not be read";
    if (S_ISDIR(status.st_mode))
        return take_folder(handover, entry, to);
    return S_ISREG(status.st_mode) ? take_file(handover, entry, (uint64_t)status.st_size, to)
                                   : "it is not a regular file";
}

static const char *take_contents(struct handover *handover, int folder, const char *prefix, unsigned depth,
                                 struct target *to)
{
    OWNED_ARENA arena = {0};
    string_list names = {0};
    struct error err;

    if (!folder_list(&arena, folder, ".", LIST_ALL, &names, &err))
        return "it could not be read";
    FOR_EACH (name, names) {
        OWNED_ARENA for_path = {0};
        const struct entry entry = {folder, *name, arena_format(&for_path, "%s%s", prefix, *name), depth};
        const char *reason = take_entry(handover, &entry, to);

        if (reason)
            skip(handover, entry.path, reason);
    }
    return NULL;
}

void artifacts_hand_over(struct arena *arena, int output, const struct artifact_order *order,
                         struct outcome *outcome)
{
    const size_t with_room = MIN(MAX(order->max_files, LEAST_ARTIFACTS_WITH_ROOM), MOST_ARTIFACTS_WITH_ROOM);
    struct handover handover = {.arena = arena,
                                .order = order,
                                .outcome = outcome,
                                .bytes_left = order->max_bytes,
                                .room_for_artifacts = with_room * ROOM_PER_ARTIFACT,
                                .room_for_skips = ROOM_FOR_SKIPS};
    struct target top = {.fd = order->folder};
    struct target own = {&top, order->subfolder, -1};
    const char *reason = take_contents(&handover, output, "", 0, order->subfolder ? &own : &top);

    fd_close(&own.fd);
    if (reason)
        skip(&handover, ".", reason);
    if (handover.unlisted_skips > 0)
        LIST_PUSH(arena, outcome->artifacts_skipped,
                  (struct skipped_file){
                      "...", arena_format(arena, "%" PRIu64 " more were skipped", handover.unlisted_skips)});
}

void artifacts_withhold(struct arena *arena, struct outcome *outcome)
{
    LIST_PUSH(arena, outcome->artifacts_skipped,
              (struct skipped_file){".", "a process of the workload could not be ended"});
}
