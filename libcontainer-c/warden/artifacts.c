#include "libcontainer-c/warden/artifacts.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MOST_DEPTH = 32, MOST_LISTED_SKIPS = 1000 };

struct handover {
    struct arena *arena;
    const struct artifact_order *order;
    struct outcome *outcome;
    uint64_t bytes;
};

/* A folder on the host's side, which is made only once a file is to go into it. */
struct destination {
    struct destination *parent;
    const char *name;
    int fd;
};

static void skip(struct handover *handover, const char *path, const char *reason)
{
    skipped_list *skipped = &handover->outcome->artifacts_skipped;

    if (skipped->count < MOST_LISTED_SKIPS)
        LIST_PUSH(handover->arena, *skipped,
                  (struct skipped_file){arena_strdup(handover->arena, path), reason});
    else if (skipped->count == MOST_LISTED_SKIPS)
        LIST_PUSH(handover->arena, *skipped,
                  (struct skipped_file){"...", "more were skipped than can be listed"});
}

static int open_destination(const struct artifact_order *order, struct destination *folder)
{
    if (folder->fd >= 0 || !folder->parent)
        return folder->fd;

    const int parent = open_destination(order, folder->parent);
    const bool made = parent >= 0 && mkdirat(parent, folder->name, 0755) == 0;
    if (made || (parent >= 0 && errno == EEXIST))
        folder->fd = openat(parent, folder->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (made && folder->fd >= 0 && fchown(folder->fd, order->owner, order->group) < 0)
        fd_close(&folder->fd);
    return folder->fd;
}

static const char *copy_file(struct handover *handover, int from, struct destination *to, const char *name,
                             struct hashed_file *copied)
{
    const struct artifact_order *order = handover->order;
    OWNED_FD source = openat(from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    const int folder = source < 0 ? -1 : open_destination(order, to);
    OWNED_FD copy = folder < 0 ? -1 : openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    struct digest hash;

    if (source < 0)
        return "it could not be read";
    if (copy < 0)
        return errno == EEXIST || errno == ENOTDIR || errno == ELOOP ? "something of that name exists already"
                                                                     : "it could not be created";
    if (fchown(copy, order->owner, order->group) < 0 || !digest_copy(source, copy, &copied->bytes, &hash)) {
        (void)unlinkat(folder, name, 0);
        return "it could not be written";
    }
    copied->sha256 = arena_strdup(handover->arena, hash.hex);
    return NULL;
}

/* A sparse file counts at the size that it would have once copied. */
static void take_file(struct handover *handover, int from, struct destination *to, const char *name,
                      const char *path, uint64_t size)
{
    struct hashed_file copied = {0};
    const char *reason =
        handover->outcome->artifacts.count >= handover->order->max_files ? "over artifacts.maxFiles"
        : size > handover->order->max_bytes - handover->bytes            ? "over artifacts.maxBytes"
                                                              : copy_file(handover, from, to, name, &copied);

    if (reason) {
        skip(handover, path, reason);
        return;
    }
    handover->bytes += copied.bytes;
    copied.path = arena_strdup(handover->arena, path);
    LIST_PUSH(handover->arena, handover->outcome->artifacts, copied);
}

static void take_folder(struct handover *handover, int from, struct destination *to, const char *prefix,
                        unsigned depth)
{
    OWNED_ARENA arena = {0};
    string_list names = {0};
    struct error err;

    if (depth > MOST_DEPTH || !folder_list(&arena, from, ".", LIST_ALL, &names, &err))
        skip(handover, *prefix ? prefix : ".",
             depth > MOST_DEPTH ? "it is nested too deeply" : "it could not be read");
    FOR_EACH (name, names) {
        char *path = arena_format(&arena, "%s%s", prefix, *name);
        struct stat status;

        text_make_printable(path);
        if (!text_equal(path + strlen(prefix), *name)) {
            skip(handover, path, "its name is not printable text");
        } else if (fstatat(from, *name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
                   (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))) {
            skip(handover, path, "it is not a regular file");
        } else if (S_ISREG(status.st_mode)) {
            take_file(handover, from, to, *name, path, (uint64_t)status.st_size);
        } else {
            OWNED_FD inner = openat(from, *name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
            struct destination below = {to, *name, -1};

            take_folder(handover, inner, &below, arena_format(&arena, "%s/", path), depth + 1);
            fd_close(&below.fd);
        }
    }
}

void artifacts_hand_over(struct arena *arena, int output, const struct artifact_order *order,
                         struct outcome *outcome)
{
    struct destination top = {.fd = order->folder};
    struct destination own = {&top, order->subfolder, -1};

    take_folder(&(struct handover){arena, order, outcome, 0}, output, order->subfolder ? &own : &top, "", 0);
    fd_close(&own.fd);
}
