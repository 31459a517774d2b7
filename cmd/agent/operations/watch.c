/* Reports the changes below a directory, through inotify. */
#include "cmd/agent/operations/operations.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <unistd.h>

static const struct {
    uint32_t mask;
    enum file_change change;
} changes[] = {
    {IN_CREATE | IN_MOVED_TO, CHANGE_CREATE},      {IN_MODIFY, CHANGE_WRITE},
    {IN_DELETE | IN_DELETE_SELF, CHANGE_REMOVE},   {IN_ATTRIB, CHANGE_CHMOD},
    {IN_MOVED_FROM | IN_MOVE_SELF, CHANGE_RENAME},
};

/* A directory that has an inotify watch. These come from malloc, since a watch may outlast millions. */
struct watched {
    int number;
    char *name; /* relative to the top, which is "." */
};

struct watcher {
    const struct operation *operation;
    int inotify;
    int top;           /* the number of the watch on the operation's own directory */
    void *directories; /* a tsearch tree of struct watched */
};

static int compare_numbers(const void *a, const void *b)
{
    return ((const struct watched *)a)->number - ((const struct watched *)b)->number;
}

static struct watched *find(const struct watcher *watcher, int number)
{
    struct watched **found =
        tfind(&(struct watched){.number = number}, &watcher->directories, compare_numbers);

    return found ? *found : NULL;
}

static void watched_free(void *watched)
{
    free(((struct watched *)watched)->name);
    free(watched);
}

static void forget(struct watcher *watcher, int number)
{
    struct watched *watched = find(watcher, number);

    if (watched) {
        tdelete(watched, &watcher->directories, compare_numbers);
        watched_free(watched);
    }
}

static bool remember(struct watcher *watcher, int number, const char *name, struct error *err)
{
    struct watched *watched = malloc(sizeof *watched);

    if (!watched)
        return fail_errno(err, "watch %s", name);
    *watched = (struct watched){number, strdup(name)};
    forget(watcher, number);
    if (watched->name && tsearch(watched, &watcher->directories, compare_numbers))
        return true;
    watched_free(watched);
    return fail_as(err, ENOMEM, "there is no memory to watch %s", name);
}

static void watcher_close(struct watcher *watcher)
{
    tdestroy(watcher->directories, watched_free);
    fd_close(&watcher->inotify);
}

static const char *name_below(struct arena *arena, const char *directory, const char *leaf)
{
    return text_equal(directory, ".") ? leaf : arena_format(arena, "%s/%s", directory, leaf);
}

static const char *path_of(struct arena *arena, const struct watcher *watcher, const char *name)
{
    return path_clean(arena, path_resolve(arena, watcher->operation->path, name));
}

static bool report(const struct watcher *watcher, enum file_change change, const char *name,
                   struct error *err)
{
    OWNED_ARENA arena = {0};
    struct file_entry entry;
    const bool is_there = change == CHANGE_CREATE || change == CHANGE_WRITE || change == CHANGE_CHMOD;
    const bool has_entry = watcher->operation->entries && is_there &&
                           entry_read(&arena, path_of(&arena, watcher, name), &entry, err);

    return line_print(&file_event_schema, &(struct file_event){change, name, has_entry ? &entry : NULL}, err);
}

static bool add_watch(struct watcher *watcher, const char *path, const char *name, struct error *err)
{
    const bool is_top = text_equal(name, ".");
    uint32_t mask = IN_ONLYDIR | IN_EXCL_UNLINK | (is_top ? 0 : IN_DONT_FOLLOW);

    FOR_EACH_IN_ARRAY (row, changes)
        mask |= row->mask;

    const int number = inotify_add_watch(watcher->inotify, path, mask);
    if (number < 0 && errno == ENOSPC)
        return fail_as(err, EMFILE, "watch %s: the host's fs.inotify.max_user_watches allows no more", path);
    if (number < 0)
        return fail_errno(err, "watch %s", path);
    if (is_top)
        watcher->top = number;
    return remember(watcher, number, name, err);
}

/* Whether a failure to watch something means only that it is gone by now, or is no directory. */
static bool needs_no_watch(const struct error *err)
{
    return err->code == ENOENT || err->code == ENOTDIR;
}

/* A new directory may be filled before its watch is in place, so with `is_new` all that it holds is reported
 * as created. What is made in just that moment is reported twice. */
static bool watch_tree(struct watcher *watcher, const char *name, bool is_new, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *path = path_of(&arena, watcher, name);
    string_list leaves = {0};

    if (!add_watch(watcher, path, name, err) ||
        (watcher->operation->recursive &&
         !directory_list(&arena, AT_FDCWD, path, is_new ? LIST_ALL : LIST_DIRECTORIES, &leaves, err)))
        return false;
    FOR_EACH (leaf, leaves) {
        const char *inner = name_below(&arena, name, *leaf);

        if (is_new && !report(watcher, CHANGE_CREATE, inner, err))
            return false;
        if (!watch_tree(watcher, inner, is_new, err) && !needs_no_watch(err))
            return false;
    }
    return true;
}

struct moved_tree {
    struct arena arena;
    const char *name;
    LIST(int) numbers;
};

static void collect_if_moved(const void *node, VISIT visit, void *closure)
{
    const struct watched *watched = *(struct watched *const *)node;
    struct moved_tree *moved = closure;

    if ((visit == leaf || visit == postorder) && path_within(watched->name, moved->name))
        LIST_PUSH(&moved->arena, moved->numbers, watched->number);
}

/* A watch goes along with a directory that is moved, and would report under the old name. If the directory
 * stays within the tree, the next event has it watched again. */
static void unwatch_tree(struct watcher *watcher, const char *name)
{
    struct moved_tree moved = {.name = name};

    twalk_r(watcher->directories, collect_if_moved, &moved);
    FOR_EACH (number, moved.numbers) {
        (void)inotify_rm_watch(watcher->inotify, *number);
        forget(watcher, *number);
    }
    arena_free(&moved.arena);
}

static bool take_event(struct watcher *watcher, const struct inotify_event *event, struct error *err)
{
    OWNED_ARENA arena = {0};

    if (event->mask & IN_Q_OVERFLOW)
        return fail_as(err, EOVERFLOW, "changes below %s came faster than they were taken, and some are lost",
                       watcher->operation->path);
    if (event->mask & IN_IGNORED)
        forget(watcher, event->wd);

    /* A change to a directory itself is reported by its parent's watch as well, unless it is the top. */
    const struct watched *directory = find(watcher, event->wd);
    if (!directory || (event->len == 0 && event->wd != watcher->top))
        return true;

    const char *name = event->len > 0 ? name_below(&arena, directory->name, event->name) : ".";
    FOR_EACH_IN_ARRAY (row, changes)
        if (event->mask & row->mask && !report(watcher, row->change, name, err))
            return false;
    if (!(event->mask & IN_ISDIR) || !watcher->operation->recursive)
        return true;
    if (event->mask & IN_MOVED_FROM)
        unwatch_tree(watcher, name);
    return !(event->mask & (IN_CREATE | IN_MOVED_TO)) || watch_tree(watcher, name, true, err) ||
           needs_no_watch(err);
}

static bool check_local(const char *path, struct error *err)
{
    static const uint32_t remote[] = {NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB_SUPER_MAGIC, SMB2_SUPER_MAGIC,
                                      FUSE_SUPER_MAGIC};
    struct statfs status;

    if (statfs(path, &status) < 0)
        return fail_errno(err, "watch %s", path);
    FOR_EACH_IN_ARRAY (type, remote)
        if ((uint32_t)status.f_type == *type)
            return fail_as(err, EREMOTE, "%s is on a network file system, whose changes may go unnoticed",
                           path);
    return true;
}

bool operate_watch(const struct operation *operation, struct error *err)
{
    CLEANUP(watcher_close) struct watcher watcher = {operation, .inotify = inotify_init1(IN_CLOEXEC)};
    char events[16 << 10] __attribute__((aligned(__alignof__(struct inotify_event))));

    if (watcher.inotify < 0)
        return fail_errno(err, "start a watch (see the host's fs.inotify.max_user_instances)");
    if ((!operation->network && !check_local(operation->path, err)) ||
        !watch_tree(&watcher, ".", false, err) || !report(&watcher, CHANGE_STARTED, ".", err))
        return false;
    for (;;) {
        const ssize_t got = TEMP_FAILURE_RETRY(read(watcher.inotify, events, sizeof events));

        if (got <= 0)
            return fail_errno(err, "watch %s", operation->path);
        for (const char *next = events; next < events + got;) {
            const struct inotify_event *event = (const void *)next;

            if (!take_event(&watcher, event, err))
                return false;
            next += sizeof *event + event->len;
        }
    }
}
