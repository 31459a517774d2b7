/* Walks a layer for layer_copy.h. It holds one directory of the source and one of the copy, and climbs back
 * through "..", so depth costs neither descriptors nor stack. */
#include "libcontainer-c/storage/layer_copy_entry.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/storage/image_layers.h"
#include "libcontainer-c/storage/own_layer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define OPAQUE OVERLAY_ATTRIBUTES "opaque"
#define REDIRECT OVERLAY_ATTRIBUTES "redirect"

/* overlayfs lists the whiteouts of a directory that merges with no other, unless it has this attribute. */
#define ORIGIN OVERLAY_ATTRIBUTES "origin"

/* Beside the tree, for as long as the copy takes: a link to each file that has several. */
#define LINKS "links"

/* A directory that the walk has entered and not yet left. */
struct level {
    struct stat status;
    uint64_t entry;                      /* its index in the new manifest */
    uint64_t visited;                    /* how many of its children */
    const struct manifest_entry *before; /* NULL unless the copy has only its changes */
    bool is_opaque;                      /* in the copy */
};

struct walk {
    struct arena *arena;
    struct layer_copy *copy;
    LIST(struct level) levels;
    int from;    /* the last level's directory */
    size_t made; /* how many of the levels the copy has; a directory without changes is never made */
    int to;      /* the last of those */
    int links;
    const char *name; /* the entry in hand, for messages; NULL for the directory itself */
};

static void walk_close(struct walk *walk)
{
    fd_close(&walk->from);
    fd_close(&walk->to);
    fd_close(&walk->links);
}

static bool step_into(int *directory, const char *name)
{
    const int next = openat(*directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_CLOEXEC);

    fd_close(directory);
    *directory = next;
    return next >= 0;
}

static struct manifest_entry *entry_at(const struct walk *walk, uint64_t index)
{
    return &walk->copy->manifest.entries.items[index];
}

/* The text moves when the manifest grows. */
static const char *name_at(const struct walk *walk, uint64_t index)
{
    return manifest_text(&walk->copy->manifest, entry_at(walk, index)->name);
}

/* Of a long path, this is the end. */
static const char *path_in_hand(const struct walk *walk)
{
    enum { SHOWN_BYTES = 600 };
    const char *path = walk->name ? arena_format(walk->arena, "/%s", walk->name) : "/";
    size_t depth = walk->levels.count;

    for (; depth > 1 && strlen(path) < SHOWN_BYTES; depth--)
        path = arena_format(walk->arena, "/%s%s", name_at(walk, walk->levels.items[depth - 1].entry), path);
    return arena_format(walk->arena, "%s%s", depth > 1 ? "..." : walk->copy->shown_as, path);
}

/* After a failure: notes the entry in hand as left out, if a secret was the cause and the copy may go on. */
static bool omit(struct walk *walk)
{
    if (errno != EKEYREJECTED || !walk->copy->omits_secrets)
        return false;
    if (walk->copy->omissions++ < MAX_NAMED_OMISSIONS)
        LIST_PUSH(walk->arena, walk->copy->omitted, path_in_hand(walk));
    return true;
}

/* Removes what an earlier layer has put under the name. */
static bool make_way(int directory, const char *name)
{
    OWNED_ARENA arena = {0};
    struct error err;

    if (unlinkat(directory, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR)
        return false;
    if (own_layer_remove(path_resolve(&arena, fd_link(directory).path, name), &err))
        return true;
    errno = err.code;
    return false;
}

static bool make_level(struct walk *walk, const struct level *level)
{
    const char *name = name_at(walk, level->entry);
    const char *redirect =
        level->before ? "" : manifest_text(&walk->copy->manifest, entry_at(walk, level->entry)->redirect);
    struct stat earlier;
    const bool exists = fstatat(walk->to, name, &earlier, AT_SYMLINK_NOFOLLOW) == 0;

    if (exists && S_ISDIR(earlier.st_mode) && !level->is_opaque)
        return step_into(&walk->to, name) && copy_clear_attributes(walk->to);
    walk->copy->has_redirects |= *redirect != '\0';
    return copy_charge(walk->copy, BYTES_PER_INODE) && (!exists || make_way(walk->to, name)) &&
           mkdirat(walk->to, name, 0700) == 0 && step_into(&walk->to, name) &&
           (!(exists || level->is_opaque) || fsetxattr(walk->to, OPAQUE, "y", 1, 0) == 0) &&
           (!*redirect || fsetxattr(walk->to, REDIRECT, redirect, strlen(redirect), 0) == 0);
}

static bool make_levels(struct walk *walk)
{
    for (; walk->made < walk->levels.count; walk->made++)
        if (!make_level(walk, &walk->levels.items[walk->made]))
            return false;
    return true;
}

static bool prepare_entry(struct walk *walk, const char *name)
{
    return make_levels(walk) && copy_charge(walk->copy, BYTES_PER_INODE) && make_way(walk->to, name);
}

static bool add_whiteout(struct walk *walk, const char *name)
{
    return prepare_entry(walk, name) && mknodat(walk->to, name, S_IFCHR, 0) == 0 &&
           fsetxattr(walk->to, ORIGIN, "", 0, 0) == 0;
}

/* The name in LINKS starts with the number of links that the file has in the source. */
static bool add_file(struct walk *walk, const char *name, const struct stat *status,
                     struct manifest_entry *entry)
{
    bool is_unsettled = false;
    char link[48];

    text_format(link, sizeof link, "%ju-%ju", (uintmax_t)status->st_nlink, (uintmax_t)status->st_ino);
    if (!prepare_entry(walk, name))
        return false;
    if (status->st_nlink > 1 && linkat(walk->links, link, walk->to, name, 0) == 0)
        return true;
    if ((status->st_nlink > 1 && errno != ENOENT) ||
        !copy_entry(walk->copy, walk->from, walk->to, name, status, &is_unsettled))
        return false;
    if (is_unsettled)
        entry->inode = 0;
    return status->st_nlink == 1 || linkat(walk->to, name, walk->links, link, 0) == 0;
}

static bool read_mark(int directory, const char *attribute, char value[PATH_MAX + 1])
{
    const ssize_t length = fgetxattr(directory, attribute, value, PATH_MAX);

    value[length > 0 ? length : 0] = '\0';
    return length >= 0 || errno == ENODATA;
}

static bool list_children(struct walk *walk, uint64_t index, const struct manifest_entry *before)
{
    OWNED_ARENA scratch = {0};
    struct manifest *manifest = &walk->copy->manifest;
    string_list names;
    struct error err;

    if (!directory_list(&scratch, walk->from, ".", LIST_ALL, &names, &err)) {
        errno = err.code;
        return false;
    }
    entry_at(walk, index)->first_child = manifest->entries.count;
    entry_at(walk, index)->children = names.count;
    FOR_EACH (name, names) {
        if (!walk->copy->omits_secrets && !copy_screen(walk->copy, *name, strlen(*name)))
            return false;
        LIST_PUSH(walk->arena, manifest->entries,
                  (struct manifest_entry){.name = manifest_add_text(walk->arena, manifest, *name)});
    }
    for (uint64_t i = 0; before && i < before->children; i++) {
        const struct manifest *earlier = walk->copy->before;
        const char *name = manifest_text(earlier, earlier->entries.items[before->first_child + i].name);

        if (!manifest_child(manifest, entry_at(walk, index), name) && !add_whiteout(walk, name))
            return false;
    }
    return true;
}

/* `walk->from` is the directory already. It continues the one that was at its place before if both lie over
 * the same lower directory, and otherwise hides that one. A new redirect cannot go into a layer of changes:
 * it names a path in the sandbox's own lower layers, which the earlier copies have changed since. */
static bool enter(struct walk *walk, uint64_t index, const struct stat *status,
                  const struct manifest_entry *before)
{
    struct layer_copy *copy = walk->copy;
    char opaque[PATH_MAX + 1], redirect[PATH_MAX + 1];
    struct manifest_entry *entry = entry_at(walk, index);

    if (!read_mark(walk->from, OPAQUE, opaque) || !read_mark(walk->from, REDIRECT, redirect))
        return false;
    entry->kind = text_equal(opaque, "y") ? ENTRY_OPAQUE_DIRECTORY : ENTRY_DIRECTORY;
    entry->redirect = manifest_add_text(walk->arena, &copy->manifest, redirect);

    const bool continues = before && before->kind == entry->kind &&
                           text_equal(manifest_text(copy->before, before->redirect), redirect);
    if (copy->before && *redirect && !continues) {
        errno = ERESTART;
        return false;
    }
    LIST_PUSH(walk->arena, walk->levels,
              (struct level){.status = *status,
                             .entry = index,
                             .before = continues ? before : NULL,
                             .is_opaque = !continues && (before || entry->kind == ENTRY_OPAQUE_DIRECTORY)});
    walk->name = NULL;
    return ((continues && manifest_entry_is_unchanged(before, entry)) || make_levels(walk)) &&
           list_children(walk, index, continues ? before : NULL);
}

/* A directory's metadata comes last, since adding to it changes its times. */
static bool leave(struct walk *walk)
{
    const struct level *level = &walk->levels.items[walk->levels.count - 1];
    struct stat above;

    walk->name = NULL;
    if (walk->made == walk->levels.count) {
        /* A secret in an attribute costs a directory its attributes and times, but not its files. */
        const bool is_done = copy_metadata(walk->copy, walk->from, walk->to, &level->status) ||
                             (omit(walk) && fchmod(walk->to, level->status.st_mode & ALLPERMS) == 0);

        if (!is_done || !step_into(&walk->to, ".."))
            return false;
        walk->made--;
    }
    if (--walk->levels.count == 0)
        return true;
    if (!step_into(&walk->from, "..") || fstat(walk->from, &above) < 0)
        return false;
    errno = ESTALE;
    return same_file(&above, &level[-1].status);
}

static void describe(struct manifest_entry *entry, const struct stat *status)
{
    entry->inode = status->st_ino;
    entry->changed_seconds = status->st_ctim.tv_sec;
    entry->changed_nanoseconds = status->st_ctim.tv_nsec;
    entry->kind = S_ISCHR(status->st_mode) && status->st_rdev == 0 ? ENTRY_WHITEOUT : ENTRY_FILE;
}

static bool take_step(struct walk *walk)
{
    struct level *level = &walk->levels.items[walk->levels.count - 1];
    struct stat status;

    if (level->visited == entry_at(walk, level->entry)->children)
        return leave(walk);

    const uint64_t index = entry_at(walk, level->entry)->first_child + level->visited++;
    const char *name = walk->name = name_at(walk, index);
    const struct manifest_entry *before = manifest_child(walk->copy->before, level->before, name);
    struct manifest_entry *entry = entry_at(walk, index);

    if (fstatat(walk->from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (walk->copy->omits_secrets && !copy_screen(walk->copy, name, strlen(name)))
        return omit(walk);
    if (walk->copy->omits_git && S_ISDIR(status.st_mode) && text_equal(name, ".git"))
        return true;
    describe(entry, &status);
    if (S_ISDIR(status.st_mode))
        return step_into(&walk->from, name) && enter(walk, index, &status, before);
    if (manifest_entry_is_unchanged(before, entry))
        return true;
    if (entry->kind == ENTRY_WHITEOUT)
        return add_whiteout(walk, name);
    return add_file(walk, name, &status, entry) || (omit(walk) && make_way(walk->to, name));
}

static bool fail_at_entry(const struct walk *walk, struct error *err)
{
    const int code = errno;
    const char *path = path_in_hand(walk);

    errno = code;
    if (code == EKEYREJECTED)
        fail(err, "%s holds a granted secret, which no snapshot may keep: remove it first", path);
    else
        fail_errno(err, "copy %s", path);
    text_make_printable(err->message);
    err->code = code;
    return false;
}

/* Moving a directory leaves the times of its files alone. So a layer of changes can hold some links of a file
 * and not the others, which would then be two files. */
static bool check_links(const struct walk *walk, struct error *err)
{
    string_list names = {0};
    struct stat status;

    if (walk->copy->before && !directory_list(walk->arena, walk->links, ".", LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names) {
        if (fstatat(walk->links, *name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return fail_errno(err, "count a file's links");
        errno = ERESTART;
        if (status.st_nlink - 1 != strtoull(*name, NULL, 10))
            return fail_errno(err, "copy a file with several links");
    }
    return true;
}

bool layer_copy_run(struct arena *arena, struct layer_copy *copy, const char *source, const char *directory,
                    struct error *err)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    const char *links = path_resolve(arena, directory, LINKS);
    CLEANUP(walk_close) struct walk walk = {.arena = arena, .copy = copy, .from = -1, .to = -1, .links = -1};
    struct stat top;

    walk.from = open(source, flags);
    walk.to = walk.from < 0 ? -1 : open(directory, flags);
    walk.links = walk.to < 0 || mkdir(links, 0700) < 0 ? -1 : open(links, flags);
    if (walk.links < 0 || fstat(walk.from, &top) < 0)
        return fail_errno(err, "copy %s", source);

    copy->manifest = (struct manifest){0};
    LIST_PUSH(arena, copy->manifest.entries,
              (struct manifest_entry){.name = manifest_add_text(arena, &copy->manifest, "tree")});
    describe(entry_at(&walk, 0), &top);

    bool going = enter(&walk, 0, &top, copy->before ? copy->before->entries.items : NULL);
    while (going && walk.levels.count > 0)
        going = take_step(&walk);
    if (!going)
        return fail_at_entry(&walk, err);

    /* Only syncing the whole file system is sure to reach the counts of links that go down here. */
    if (rmdir(links) == 0)
        return true;
    copy->has_more_unsynced = true;
    return check_links(&walk, err) && own_layer_remove(links, err);
}

bool layer_hides(const char *tree, const char *path, bool counts_directories)
{
    OWNED_ARENA arena = {0};
    OWNED_FD directory = open(tree, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char *rest = arena_strdup(&arena, path + strspn(path, "/")), *name = strsep(&rest, "/");
    char opaque[PATH_MAX + 1];

    for (; rest; name = strsep(&rest, "/")) {
        if (!step_into(&directory, name))
            return counts_directories && (errno == ENOTDIR || errno == ELOOP);
        if (counts_directories && read_mark(directory, OPAQUE, opaque) && text_equal(opaque, "y"))
            return true;
    }
    return fstatat(directory, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0;
}

bool layer_copy_sync(const struct layer_copy *copy, bool *synced, struct error *err)
{
    *synced = !copy->has_more_unsynced;
    for (size_t i = 0; *synced && i < copy->unsynced_count; i++)
        if (fsync(copy->unsynced[i]) < 0)
            return fail_errno(err, "sync a layer");
    return true;
}

void layer_copy_close(struct layer_copy *copy)
{
    while (copy->unsynced_count > 0)
        fd_close(&copy->unsynced[--copy->unsynced_count]);
}
