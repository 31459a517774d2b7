/* Rules for mounts, by file system type. A type that is not in the table is refused. binds.c has the rules
 * for bind mounts. */
#include "spec/enforce/rules.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

/* All containers share the host's few thousand pseudo-terminals, so one must not be able to take them all. */
enum { MAX_TERMINALS = 128 };

static bool check_data(struct enforcement *e, const struct mount *mount, const char *known)
{
    FOR_EACH (option, mount->options.data) {
        const char *word = arena_format(e->arena, " %.*s ", (int)strcspn(*option, "="), *option);

        if (!strstr(known, word))
            return refuse(e, "enforce", "mount %.200s has the option %.80s, which runcage cannot vouch for",
                          mount->destination, *option);
    }
    return true;
}

/* Lowers a numeric mount option to `most`, and returns whether it did. The kernel reads 0 as no limit, and a
 * percentage as a share of the host's memory, so both are replaced too. */
static bool clamp_data(struct enforcement *e, struct mount *mount, const char *option, uint64_t most)
{
    const char *given = mount_data_find(&mount->options, option);
    uint64_t value = 0;

    if (most == NO_LIMIT ||
        (given && quantity_parse(given, UNIT_BYTES, &value) && value > 0 && value <= most))
        return false;
    mount_data_replace(e->arena, &mount->options, option, arena_format(e->arena, "%" PRIu64, most));
    return true;
}

static void clamp_tmpfs(struct enforcement *e, struct mount *mount, const char *option, enum limit limit,
                        const char *suffix)
{
    const uint64_t most = e->plan->limits[limit];

    if (clamp_data(e, mount, option, most))
        decide(e, "clamped", "mount", mount->destination, limit_key(limit)->name,
               arena_format(e->arena, "to %s%s", limit_format(limit, most).text, suffix));
}

static bool enforce_tmpfs(struct enforcement *e, struct mount *mount)
{
    clamp_tmpfs(e, mount, "size", LIMIT_SCRATCH, "");
    clamp_tmpfs(e, mount, "nr_inodes", LIMIT_SCRATCH_FILES, " files");
    return true;
}

static bool enforce_devpts(struct enforcement *e, struct mount *mount)
{
    if (clamp_data(e, mount, "max", MAX_TERMINALS))
        decide(e, "clamped", "mount", mount->destination, "enforce",
               arena_format(e->arena, "to %d terminals", MAX_TERMINALS));
    return true;
}

static bool require_read_only(struct enforcement *e, struct mount *mount)
{
    return mount_is_read_only(&mount->options) ||
           refuse(e, "enforce", "mount %s is a writable %s, as in a privileged container", mount->destination,
                  mount->type);
}

static const struct mount_class {
    const char *type;
    const char *only_at; /* mounted anywhere else, it would escape the masked paths */
    const char *data;    /* the allowed file system options, with a space on each side */
    bool (*rule)(struct enforcement *e, struct mount *mount);
} classes[] = {
    {"tmpfs", NULL, " size nr_inodes mode uid gid noswap inode32 inode64 ", enforce_tmpfs},
    {"proc", "/proc", " hidepid gid subset ", NULL},
    {"sysfs", "/sys", "", require_read_only},
    {"cgroup", "/sys/fs/cgroup", "", require_read_only},
    {"cgroup2", "/sys/fs/cgroup", "", require_read_only},
    {"devpts", NULL, " newinstance ptmxmode mode uid gid max ", enforce_devpts},
    {"mqueue", NULL, "", NULL},
};

static bool enforce_by_type(struct enforcement *e, struct mount *mount)
{
    FOR_EACH_IN_ARRAY (class, classes) {
        if (!text_equal(class->type, mount->type))
            continue;
        if (class->only_at && !text_equal(class->only_at, mount->destination))
            return refuse(e, "enforce", "mount %.200s is a %s, which belongs at %s alone", mount->destination,
                          mount->type, class->only_at);
        return check_data(e, mount, class->data) && (!class->rule || class->rule(e, mount));
    }
    return refuse(e, "enforce", "mount %.200s is of type %.40s", mount->destination, mount->type);
}

/* Even a slave mount would receive whatever the host mounts later, unchecked and writable. */
static bool make_private(struct enforcement *e, struct propagation *propagation, const char *subject,
                         const char *name)
{
    if (propagation->flags & MS_SHARED)
        return refuse(e, "enforce", "%s %.200s has shared propagation", subject, name);
    if (propagation->flags & MS_SLAVE) {
        propagation->flags = MS_PRIVATE | MS_REC;
        decide(e, "set", subject, name, "enforce", "to private propagation");
    }
    return true;
}

/* The root is mounted nodev, so the default device nodes need a file system of their own. */
static void add_dev(struct enforcement *e)
{
    struct mount dev = {.destination = "/dev", .type = "tmpfs", .source = "tmpfs"};
    mount_list mounts = {0};

    mount_options_add(e->arena, &dev.options, "nosuid,mode=755,size=16k");
    clamp_data(e, &dev, "nr_inodes", e->plan->limits[LIMIT_SCRATCH_FILES]);
    decide(e, "added", "mount", "/dev", "enforce", "a tmpfs for the default devices");
    LIST_PUSH(e->arena, mounts, dev);
    LIST_PUSH_ALL(e->arena, mounts, e->config->mounts);
    e->config->mounts = mounts;
}

bool enforce_mounts(struct enforcement *e)
{
    mount_list kept = {0};

    if (!make_private(e, &e->config->rootfs_propagation, "root", "/"))
        return false;
    FOR_EACH (given, e->config->mounts) {
        struct mount mount = *given;
        bool keep = true;

        if (mount.options.remount)
            return refuse(e, "enforce", "mount %.200s would change the flags of another", mount.destination);
        if (text_equal(mount.destination, "/"))
            return refuse(e, "enforce", "a mount at / would replace the root");
        if (mount.options.bind && !enforce_bind(e, &mount, &keep))
            return false;

        /* This is no `else`: enforce_bind may have replaced the bind with a tmpfs, which needs its cap. */
        if (!mount.options.bind && !enforce_by_type(e, &mount))
            return false;
        if (keep && !make_private(e, &mount.options.propagation, "mount", mount.destination))
            return false;
        if (keep)
            LIST_PUSH(e->arena, kept, mount);
    }
    e->config->mounts = kept;
    charge_each_volume_once(e);
    if (!config_mount_at(e->config, "/dev"))
        add_dev(e);
    return true;
}
