/* Creates and removes the stage, and cleans up after checks that were killed. */
#include "cmd/check/stage.h"

#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/oci/oci.h"
#include "libcontainer-c/state/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

/* A stage's directory is PLACE/PREFIX followed by the pid and start time of the process that owns it. */
#define PLACE "/run"
#define PREFIX "runcage-check-"

static struct stage stage_at(struct arena *arena, const char *name)
{
    const char *directory = path_resolve(arena, PLACE, name);

    return (struct stage){directory, path_resolve(arena, directory, "state"),
                          path_resolve(arena, directory, "host")};
}

/* The tmpfs has a size limit, because under a profile that does not enforce, nothing else bounds what the
 * probe writes there. */
bool stage_enter(struct arena *arena, struct stage *stage, struct error *err)
{
    struct process_id self;

    if (!namespace_make(NS_NETWORK, err) || !namespace_make(NS_MOUNT, err))
        return false;
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail_errno(err, "make the mounts private");
    if (!loopback_bring_up(err) || !process_identify(getpid(), &self, err))
        return false;

    const struct stage made =
        stage_at(arena, arena_format(arena, PREFIX "%" PRId64 "-%" PRIu64, self.pid, self.start_time));
    if (mkdir(made.directory, 0700) < 0)
        return fail_errno(err, "make %s", made.directory);
    *stage = made;
    return directory_make(stage->files, 0755, err) &&
           (mount("runcage-check", stage->files, "tmpfs", MS_NOSUID, "size=64m,mode=755") == 0 ||
            fail_errno(err, "mount a tmpfs at %s", stage->files));
}

bool stage_clear(const struct stage *stage, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct runtime runtime = {.root = stage->state};
    string_list ids;

    if (!stage->directory)
        return true;
    if (!store_list(&arena, stage->state, &ids, err))
        return false;
    FOR_EACH (id, ids)
        if (!container_delete(&runtime, *id, true, err))
            return fail_within(err, "remove container %s from %s", *id, stage->state);

    /* This fails harmlessly for a dead check's stage, whose tmpfs existed only in that check's mount
     * namespace. */
    (void)umount2(stage->files, MNT_DETACH | UMOUNT_NOFOLLOW);
    return directory_remove(stage->directory, err);
}

static bool is_abandoned(struct arena *arena, const char *name)
{
    char *rest = text_starts_with(name, PREFIX) ? arena_strdup(arena, name + strlen(PREFIX)) : NULL;
    const char *pid = strsep(&rest, "-");
    struct process_id owner;

    return rest && number_parse_i64(pid, &owner.pid) && number_parse_u64(rest, &owner.start_time) &&
           !process_is_alive(owner);
}

bool stages_sweep(struct error *err)
{
    OWNED_ARENA arena = {0};
    string_list names = {0};

    if (!directory_list(&arena, AT_FDCWD, PLACE, LIST_DIRECTORIES, &names, err))
        return false;
    FOR_EACH (name, names) {
        const struct stage stage = stage_at(&arena, *name);
        struct stat status;

        if (is_abandoned(&arena, *name) && lstat(stage.directory, &status) == 0 && S_ISDIR(status.st_mode) &&
            status.st_uid == geteuid() && !stage_clear(&stage, err))
            return false;
    }
    return true;
}
