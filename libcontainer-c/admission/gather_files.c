/* Gathers the facts about the rootfs and the sources of binds. Each comes from the descriptor that will be
 * mounted, so that the path cannot be swapped after the check. */
#include "libcontainer-c/admission/gather.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/admission/own_files.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/mount_table.h"
#include "libcontainer-c/linux/passwd.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct survey {
    struct admission *admission;
    struct arena *arena;
    mount_table table; /* empty unless it is needed */
};

/* Returns `found`. If the lookup failed because of trouble on the host, such as an I/O error, rather than
 * because the file is absent, that is recorded as a gap in the facts. */
static bool was_found(const struct survey *survey, bool found, const char *path)
{
    struct error err;

    if (!found && errno_is_trouble(errno) && !fail_errno(&err, "examine %s", path))
        note_unexamined(survey->admission, NULL, arena_format(survey->arena, "what %s is", path), &err);
    return found;
}

static bool describe(const struct survey *survey, int fd, struct host_object *object, uint64_t *mount_id)
{
    const char *path = fd_path(survey->arena, fd);
    struct statx status;
    struct statvfs space;

    if (!path || fstatvfs(fd, &space) < 0 ||
        statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_MNT_ID, &status) < 0)
        return false;

    const struct mount_entry *mount = mount_table_find(survey->table, status.stx_mnt_id);
    *mount_id = status.stx_mnt_id;
    *object = (struct host_object){
        .names = mount_table_names(survey->arena, survey->table, mount, path),
        .type = status.stx_mode & S_IFMT,
        .fs_type = mount                                          ? mount->type
                   : is_on_file_system(fd, OVERLAYFS_SUPER_MAGIC) ? "overlay"
                                                                  : NULL,
        .mount_root = status.stx_attributes & STATX_ATTR_MOUNT_ROOT,
        .capacity = space.f_blocks * space.f_frsize,
    };
    return true;
}

/* Returns every path at which the file appears on the host. A file that does not exist yet, such as a first
 * audit log, gets its names from those of its directory. */
static string_list names_of(const struct survey *survey, const char *path)
{
    OWNED_FD fd = open(path, O_PATH | O_CLOEXEC);
    struct host_object object = {0};
    uint64_t mount_id = 0;

    if (was_found(survey, fd >= 0 && describe(survey, fd, &object, &mount_id), path) ||
        !strchr(path + 1, '/'))
        return object.names;

    const string_list names = names_of(survey, path_parent(survey->arena, path));
    FOR_EACH (name, names)
        *name = path_resolve(survey->arena, *name, path_leaf(path));
    return names;
}

static void guard(const struct survey *survey, const char *path, enum guarded_kind kind)
{
    struct facts *facts = &survey->admission->facts;
    const string_list names = survey->table.count > 0 ? names_of(survey, path) : (string_list){0};

    if (kind == GUARD_RUNTIME)
        LIST_PUSH(survey->arena, facts->guarded,
                  (struct guarded_path){path_clean(survey->arena, path), kind});
    FOR_EACH (name, names)
        if (!text_equal(*name, path))
            LIST_PUSH(survey->arena, facts->guarded, (struct guarded_path){*name, kind});
}

/* Lists the paths that no bind may expose, under all their names. An engine's directory is often a symlink
 * to, or a bind of, a directory on another disk. */
static void gather_guarded(const struct survey *survey)
{
    const string_list own = runtimes_own_paths(survey->admission);

    FOR_EACH (path, own)
        guard(survey, *path, GUARD_RUNTIME);
    for (const struct guarded_path *known = well_known_paths; known->path && survey->table.count > 0; known++)
        if (known->kind != GUARD_KERNEL && was_found(survey, access(known->path, F_OK) == 0, known->path))
            guard(survey, known->path, known->kind);
}

static bool lies_beneath(const struct mount_entry *entry, const char *path)
{
    return !text_is_empty(path_within(entry->point, path));
}

static void gather_submounts(const struct survey *survey, struct source_facts *source)
{
    FOR_EACH (entry, survey->table) {
        struct stat status;

        if (!lies_beneath(entry, source->self.names.items[0]))
            continue;

        const bool found =
            was_found(survey, fstatat(AT_FDCWD, entry->point, &status, AT_NO_AUTOMOUNT) == 0, entry->point);
        const struct host_object submount = {
            .names = mount_table_names(survey->arena, survey->table, entry, entry->point),
            .type = found ? status.st_mode & S_IFMT : 0,
            .fs_type = entry->type,
            .mount_root = true,
        };
        LIST_PUSH(survey->arena, source->submounts, submount);
    }
}

static bool gather_entries(const struct survey *survey, int directory, struct source_facts *source,
                           struct error *err)
{
    if (!directory_list(survey->arena, directory, ".", LIST_ALL, &source->entries, err))
        return fail_within(err, "%s", source->self.names.items[0]);
    for (const char *const *store = credential_stores; *store; store++)
        if (strchr(*store, '/') &&
            was_found(survey, faccessat(directory, *store, F_OK, AT_SYMLINK_NOFOLLOW) == 0, *store))
            LIST_PUSH(survey->arena, source->entries, *store);
    return true;
}

static bool examine_source(const struct survey *survey, const struct mount *mount, int *handle,
                           struct source_facts *source, struct error *err)
{
    const char *path = path_resolve(survey->arena, survey->admission->bundle, mount->source);
    uint64_t mount_id = 0;

    LIST_PUSH(survey->arena, source->self.names, path_clean(survey->arena, path));
    *handle = open(path, O_PATH | O_CLOEXEC);

    /* Without enforcement, the source may lie in one of the container's own mounts, which does not exist
     * yet. */
    if (*handle < 0 && !survey->admission->profile->enforce &&
        path_within(source->self.names.items[0], survey->admission->rootfs) && survey->admission->rootfs[1])
        return true;
    if (*handle < 0 || !describe(survey, *handle, &source->self, &mount_id))
        return fail_errno(err, "open %s", path);
    if (!survey->admission->profile->enforce || source->self.type != S_IFDIR)
        return true;
    if (mount->options.recursive)
        gather_submounts(survey, source);
    return gather_entries(survey, *handle, source, err);
}

static void gather_sources(const struct survey *survey)
{
    struct admission *admission = survey->admission;
    const mount_list mounts = admission->config.mounts;

    /* Each bind needs a descriptor for its source, and later another for its clone, so many binds could
     * exceed the soft limit. */
    fd_limit_raise();

    /* Every mount gets a slot, even one that is not a bind, so that a mount's index finds its facts. */
    admission->handles.sources =
        (fd_list){arena_alloc(survey->arena, mounts.count, sizeof(int)), mounts.count, 0};
    admission->facts.sources.items = arena_alloc(survey->arena, mounts.count, sizeof(struct source_facts));
    admission->facts.sources.count = mounts.count;
    for (size_t i = 0; i < mounts.count; i++) {
        struct mount *mount = &mounts.items[i];
        int *handle = &admission->handles.sources.items[i];
        struct error err;

        mount->fact = i;
        *handle = -1;
        if (mount->options.bind && !mount->options.remount &&
            !examine_source(survey, mount, handle, &admission->facts.sources.items[i], &err))
            note_unexamined(
                admission, handle,
                arena_format(survey->arena, "what the source of mount %s really is", mount->destination),
                &err);
    }
}

static bool examine_rootfs(const struct survey *survey, uint64_t *mount_id, struct error *err)
{
    struct admission *admission = survey->admission;
    const char *path = path_resolve(survey->arena, admission->bundle, admission->config.root.path);
    struct host_object *rootfs = &admission->facts.root.self;
    struct stat found;
    struct stat top;

    LIST_PUSH(survey->arena, rootfs->names, path_clean(survey->arena, path));
    admission->handles.rootfs = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (admission->handles.rootfs < 0 || !describe(survey, admission->handles.rootfs, rootfs, mount_id) ||
        fstat(admission->handles.rootfs, &found) < 0 || stat("/", &top) < 0)
        return fail_errno(err, "open rootfs %s", path);
    admission->facts.rootfs_is_host_root = same_file(&found, &top);
    return !admission->profile->enforce ||
           gather_entries(survey, admission->handles.rootfs, &admission->facts.root, err);
}

/* An overlay does not show what is mounted inside its lower layer. So the mounts inside the rootfs are added
 * to the config as binds, ahead of the bundle's own, and are judged like those. */
static void adopt_rootfs_mounts(const struct survey *survey, uint64_t rootfs_mount)
{
    struct admission *admission = survey->admission;
    mount_list mounts = {0};

    FOR_EACH (entry, survey->table) {
        struct mount bind = {.destination = path_within(entry->point, admission->rootfs),
                             .type = "bind",
                             .source = entry->point};

        if (entry->parent_id != rootfs_mount || !lies_beneath(entry, admission->rootfs) ||
            config_mount_at(&admission->config, bind.destination))
            continue;
        mount_options_add(survey->arena, &bind.options, "rbind");
        LIST_PUSH(survey->arena, mounts, bind);
    }
    LIST_PUSH_ALL(survey->arena, mounts, admission->config.mounts);
    admission->config.mounts = mounts;
}

static int root_as_seen(const struct admission *admission)
{
    return admission->image_view >= 0 ? admission->image_view : admission->handles.rootfs;
}

/* Finds the user's home directory. podman binds a passwd file of its own over the image's, so a bind at
 * /etc/passwd takes precedence. */
static void gather_home(struct admission *admission)
{
    const struct mount *passwd = config_mount_at(&admission->config, "/etc/passwd");
    const uint32_t uid = admission->config.process->user.uid;
    OWNED_FD host = passwd && passwd->options.bind ? open("/", O_PATH | O_CLOEXEC) : -1;

    if (host >= 0)
        admission->facts.home = passwd_home(
            admission->arena, host, admission->facts.sources.items[passwd->fact].self.names.items[0], uid);
    else if (admission->handles.rootfs >= 0)
        admission->facts.home = passwd_home(admission->arena, root_as_seen(admission), "/etc/passwd", uid);
    else if (uid == 0)
        admission->facts.home = "/root";
}

/* Finds where the possible scratch places lead in the image, which may have symlinks at those paths. */
static void gather_places(struct admission *admission)
{
    const char *const paths[] = {"/tmp", "/workspace",
                                 environment_find(admission->config.process->env, "HOME"),
                                 admission->facts.home};

    FOR_EACH_IN_ARRAY (path, paths) {
        struct place_facts place = {.path = *path};
        struct error err;

        if (!*path || **path != '/' || admission->handles.rootfs < 0)
            continue;
        place.real = rootfs_locate_directory(admission->arena, root_as_seen(admission), *path, &place.links);
        if (!place.real && errno_is_trouble(errno) && !fail_errno(&err, "examine %.200s in the root", *path))
            note_unexamined(admission, NULL, "where the scratch places are", &err);
        LIST_PUSH(admission->arena, admission->facts.places, place);
    }
}

bool gather_files(struct admission *admission, struct error *err)
{
    struct survey survey = {admission, admission->arena, {0}};
    uint64_t rootfs_mount = 0;

    if (!examine_rootfs(&survey, &rootfs_mount, err))
        note_unexamined(admission, &admission->handles.rootfs, "what the root is, and the user's home in it",
                        err);
    admission->rootfs = admission->facts.root.self.names.items[0];
    if (!admission->profile->enforce) {
        gather_sources(&survey);
        return true;
    }
    bind_image_mounts(admission);

    bool has_binds = false;
    FOR_EACH (mount, admission->config.mounts)
        has_binds |= mount->options.bind;
    if ((has_binds || may_have_mounts_beneath(admission->rootfs)) &&
        !mount_table_read(survey.arena, &survey.table, err))
        return false;
    if (admission->handles.rootfs >= 0 &&
        !describe(&survey, admission->handles.rootfs, &admission->facts.root.self, &rootfs_mount))
        return fail_errno(err, "examine the rootfs");
    if (!admission->facts.rootfs_is_host_root)
        adopt_rootfs_mounts(&survey, rootfs_mount);
    gather_sources(&survey);
    gather_volumes(admission, survey.table);
    gather_guarded(&survey);
    gather_layer(admission, survey.table);
    gather_home(admission);
    gather_places(admission);
    return true;
}
