/* Copies a sandbox's files to the host. The sandbox chooses their names, links, modes and bytes, so all of
 * those are hostile. Below the destination no symlink is ever followed. */
#include "cmd/runcage/sandbox/cp.h"

#include "base/draft.h"
#include "base/fd.h"
#include "base/output.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/rootfs.h"
#include "spec/autorun.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define ALL_LEVELS "4096"
#define LEADS_OUT "it is a link that leads out of the copy"

/* A directory on the host that the copy stays within. */
struct place {
    int fd;
    const char *path; /* its real path */
};

/* Something that is to be made on the host. */
struct item {
    const struct place *place;
    const char *path; /* within the place */
    struct file_entry entry;
    bool is_named_by_user;
    bool was_made; /* for a directory or a link */
};

typedef LIST(struct item) item_list;

static const char *host_path(struct arena *arena, const struct item *item)
{
    return path_resolve(arena, item->place->path, item->path);
}

static bool hold_back(const struct item *item, const char *reason, struct error *err)
{
    return fail(err, "%s is held back: %s", item->entry.path, reason);
}

/* `opening` is as for autorun_reason. */
static bool check_autorun(const struct item *item, const char *opening, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *reason = item->is_named_by_user ? NULL : autorun_reason(host_path(&arena, item), opening);

    return !reason || hold_back(item, reason, err);
}

static bool fail_on_host(const struct item *item, struct error *err)
{
    return fail_errno(err, "create %s/%s", text_equal(item->place->path, "/") ? "" : item->place->path,
                      item->path);
}

/* Sets errno on failure. */
static int open_parent(const struct item *item)
{
    OWNED_ARENA arena = {0};

    return rootfs_open_listing(item->place->fd, path_parent(&arena, item->path));
}

/* With no `name`, it is the time of `fd` itself that is set. */
static bool set_time(int fd, const char *name, const struct item *item)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {item->entry.modified_seconds, item->entry.modified_nanoseconds}};

    return (name ? utimensat(fd, name, times, AT_SYMLINK_NOFOLLOW) : futimens(fd, times)) == 0;
}

static struct draft own_draft_in(int directory)
{
    OWNED_ARENA arena = {0};

    return draft_in(directory, arena_format(&arena, "%d", getpid()));
}

static bool receive_file(struct copy *copy, int connection, const void *subject, struct error *err)
{
    const struct item *item = subject;
    OWNED_FD parent = open_parent(item);
    OWNED_DRAFT draft = own_draft_in(parent);
    char opening[AUTORUN_OPENING_BYTES + 1] = "";
    size_t opened = 0;

    if (parent < 0 || !draft_create_file(&draft, autorun_safe_mode(item->entry.mode)))
        return fail_on_host(item, err);
    for (struct bytes piece;;) {
        if (!copy_receive(copy, connection, &piece, err))
            return copy->is_hopeless ? false : fail_within(err, "%s was not copied", item->entry.path);
        if (piece.length == 0)
            break;
        if (!fd_write_all(draft.fd, piece.data, piece.length))
            return fail_on_host(item, err);

        const size_t more = MIN(piece.length, AUTORUN_OPENING_BYTES - opened);
        memcpy(opening + opened, piece.data, more);
        opened += more;
    }
    return check_autorun(item, opening, err) && ((draft_flush(&draft) && set_time(draft.fd, NULL, item) &&
                                                  draft_publish(&draft, path_leaf(item->path), true)) ||
                                                 fail_on_host(item, err));
}

static bool make_directory(struct item *item, struct error *err)
{
    OWNED_FD parent = open_parent(item);
    const char *name = path_leaf(item->path);
    struct stat status;

    if (!check_autorun(item, NULL, err))
        return false;
    item->was_made = parent >= 0 && mkdirat(parent, name, autorun_safe_mode(item->entry.mode)) == 0;
    if (!item->was_made && (errno != EEXIST || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0))
        return fail_on_host(item, err);
    return item->was_made || S_ISDIR(status.st_mode) ||
           hold_back(item, "a file or link on the host has its name", err);
}

/* A link may climb only at its start, and no higher than the place. A ".." after a name could climb out of
 * wherever that name leads, if it is another link. */
static bool stays_within(const struct item *item)
{
    OWNED_ARENA arena = {0};
    char *rest = arena_strdup(&arena, item->entry.link);
    size_t may_climb = 0;

    for (const char *slash = item->path; (slash = strchr(slash, '/')); slash++)
        may_climb++;
    for (const char *name; (name = strsep(&rest, "/"));) {
        if (text_equal(name, "..") && may_climb-- == 0)
            return false;
        if (*name && !text_equal(name, ".") && !text_equal(name, ".."))
            may_climb = 0;
    }
    return *item->entry.link != '/';
}

static bool make_link(struct item *item, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *reason = stays_within(item) ? autorun_link_reason(host_path(&arena, item)) : LEADS_OUT;
    OWNED_FD parent = open_parent(item);
    OWNED_DRAFT draft = own_draft_in(parent);

    if (reason)
        return hold_back(item, reason, err);
    draft.named = parent >= 0 && symlinkat(item->entry.link, parent, draft.name) == 0;
    item->was_made = draft.named && set_time(parent, draft.name, item) &&
                     draft_publish(&draft, path_leaf(item->path), true);
    return item->was_made || fail_on_host(item, err);
}

/* Only when all is there can a directory keep its time, and can it be told whether a link leads out through
 * one that the host had already. */
static bool settle(const struct item *item, struct error *err)
{
    OWNED_FD parent = open_parent(item);

    if (S_ISDIR(item->entry.mode))
        return (parent >= 0 && set_time(parent, path_leaf(item->path), item)) || fail_on_host(item, err);
    if (!rootfs_is_left_by(item->place->fd, item->path))
        return true;
    return unlinkat(parent, path_leaf(item->path), 0) == 0 ? hold_back(item, LEADS_OUT, err)
                                                           : fail_on_host(item, err);
}

static bool make_other_than_file(struct item *item, struct error *err)
{
    if (S_ISDIR(item->entry.mode))
        return make_directory(item, err);
    return S_ISLNK(item->entry.mode) && item->entry.link
               ? make_link(item, err)
               : hold_back(item, "it is a FIFO, a socket or a device", err);
}

/* A few bytes of a sandbox's disk can hold a sparse file of any size, which is not sparse once copied. */
static bool check_room(const struct place *place, item_list items, struct error *err)
{
    struct statvfs disk;
    uint64_t bytes = 0;

    FOR_EACH (item, items)
        if (S_ISREG(item->entry.mode) && __builtin_add_overflow(bytes, item->entry.size, &bytes))
            bytes = UINT64_MAX;
    if (fstatvfs(place->fd, &disk) < 0)
        return fail_errno(err, "measure %s", place->path);
    return disk.f_blocks == 0 || bytes / disk.f_frsize <= disk.f_bavail ||
           fail(err, "the files come to %" PRIu64 " bytes, and %s has no room for them", bytes, place->path);
}

/* `refused` is the directory whose children are being passed over. Only a hostile listing has a child
 * anywhere but right after its parent, and list_tree has made sure that this one does not. */
static bool make_all(struct copy *copy, const struct place *place, item_list items, struct error *err)
{
    const char *refused = NULL;
    struct error why;

    if (!check_room(place, items, err))
        return false;
    FOR_EACH (item, items) {
        const char *words[] = {OPERATION_READ, item->entry.path};

        if (refused && path_within(item->path, refused))
            continue;
        if (S_ISREG(item->entry.mode)) {
            if (copy_start(copy, STRINGS_OF(words), receive_file, item, err) < 0)
                return false;
        } else if (!make_other_than_file(item, &why)) {
            copy_report(copy, &why);
            refused = item->path;
        }
    }
    if (!copy_finish_all(copy, err))
        return false;
    FOR_EACH (item, items)
        if (item->was_made && !settle(item, &why))
            copy_report(copy, &why);
    return true;
}

/* Whether the entry may follow `last`: it is in that directory, or in one above it that is not above `top`.
 * So every directory on its way has been judged before it. */
static bool follows(const struct file_entry *entry, const struct file_entry *last, const char *top)
{
    OWNED_ARENA arena = {0};
    const char *parent = path_parent(&arena, entry->path);
    const char *below_parent = path_within(last->path, parent);

    return text_equal(entry->path, path_clean(&arena, entry->path)) &&
           !text_is_empty(path_within(entry->path, top)) && below_parent &&
           (*below_parent || S_ISDIR(last->mode));
}

static bool list_tree(struct copy *copy, const struct place *place, const struct file_entry *top,
                      item_list *items, struct error *err)
{
    struct arena *arena = copy->call->arena;
    const char *words[] = {OPERATION_LIST, top->path, ALL_LEVELS};
    struct file_entry last = *top;
    OWNED_LINES lines = {0};
    struct bytes text;

    if (!copy_call(copy, STRINGS_OF(words), &text, err) || !operation_lines_add(&lines, text, err))
        return false;
    for (struct bytes line; operation_lines_take(&lines, &line);) {
        struct item item = {.place = place};

        if (!schema_parse(arena, "the sandbox's answer", line, &file_entry_schema, &item.entry, err))
            return false;
        if (!follows(&item.entry, &last, top->path))
            return fail(err, "the sandbox's listing makes no sense at %s", item.entry.path);
        item.path = path_within(item.entry.path, top->path) + 1;
        LIST_PUSH(arena, *items, item);
        last = item.entry;
    }
    return true;
}

static void place_close(struct place *place)
{
    fd_close(&place->fd);
}

#define OWNED_PLACE CLEANUP(place_close) struct place

static bool place_open(struct arena *arena, int directory, const char *path, int flags, struct place *place,
                       struct error *err)
{
    place->fd = openat(directory, path, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);
    place->path = place->fd < 0 ? NULL : fd_path(arena, place->fd);
    return place->path || fail_errno(err, "open the directory %s", path);
}

static bool copy_contents(struct copy *copy, const struct place *place, const struct file_entry *top,
                          struct error *err)
{
    item_list items = {0};

    return list_tree(copy, place, top, &items, err) && make_all(copy, place, items, err);
}

static bool copy_top(struct copy *copy, struct item *top, struct error *err)
{
    OWNED_PLACE inside = {.fd = -1};

    if (!S_ISDIR(top->entry.mode))
        return make_all(copy, top->place, (item_list){top, 1, 0}, err);
    return make_directory(top, err) &&
           place_open(copy->call->arena, top->place->fd, top->path, O_NOFOLLOW, &inside, err) &&
           copy_contents(copy, &inside, &top->entry, err) && (!top->was_made || settle(top, err));
}

static bool write_to(struct copy *copy, int connection, const void *subject, struct error *err)
{
    const int *output = subject;
    struct bytes piece;

    do {
        if (!copy_receive(copy, connection, &piece, err))
            return false;
        if (!output_write(*output, piece.data, piece.length))
            return fail_errno(err, "write to %s",
                              text_equal(copy->destination, "-") ? "standard output" : copy->destination);
    } while (piece.length > 0);
    return true;
}

static bool copy_to_stream(struct copy *copy, int output, struct error *err)
{
    const char *words[] = {OPERATION_READ, copy->source};

    return copy_start(copy, STRINGS_OF(words), write_to, &output, err) >= 0 && copy_finish_all(copy, err);
}

/* A device or FIFO that the user names, such as /dev/null, is written to and not replaced. */
static bool copy_to_special(struct copy *copy, struct error *err)
{
    OWNED_FD output = open(copy->destination, O_WRONLY | O_NOCTTY | O_CLOEXEC);

    return output < 0 ? fail_errno(err, "open %s", copy->destination) : copy_to_stream(copy, output, err);
}

/* The user has named the copy itself. If that name is a symlink, it is the user's own, and is followed. */
static const char *named_destination(const struct copy *copy)
{
    struct arena *arena = copy->call->arena;
    char *real = fd_real_path(arena, copy->destination, 0);
    char *path = real ? real : arena_strdup(arena, copy->destination);

    while (path[1] && text_ends_with(path, "/"))
        path[strlen(path) - 1] = '\0';
    return path;
}

bool copy_out(struct copy *copy, struct error *err)
{
    struct arena *arena = copy->call->arena;
    OWNED_PLACE place = {.fd = -1};
    struct item top = {.place = &place, .path = copy_source_name(copy)};
    struct stat there;

    if (text_equal(copy->destination, "-"))
        return copy_to_stream(copy, STDOUT_FILENO, err);
    if (!copy_stat(copy, copy->source, &top.entry, err))
        return false;
    if (S_ISLNK(top.entry.mode))
        return fail(err, "%s is a link to %s, which does not exist", top.entry.path,
                    top.entry.link ? top.entry.link : "");

    const bool exists = stat(copy->destination, &there) == 0;
    const bool is_tree = S_ISDIR(top.entry.mode);
    if (!exists && (errno != ENOENT || (!is_tree && text_ends_with(copy->destination, "/"))))
        return fail_errno(err, "copy to %s", copy->destination);
    if (exists && S_ISDIR(there.st_mode))
        return place_open(arena, AT_FDCWD, copy->destination, 0, &place, err) &&
               (top.path ? copy_top(copy, &top, err) : copy_contents(copy, &place, &top.entry, err));
    if (exists && is_tree)
        return fail(err, "%s is not a directory", copy->destination);
    if (exists && !S_ISREG(there.st_mode))
        return copy_to_special(copy, err);

    const char *path = named_destination(copy);
    top.path = path_leaf(path);
    top.is_named_by_user = true;
    return place_open(arena, AT_FDCWD, path_parent(arena, path), 0, &place, err) && copy_top(copy, &top, err);
}
