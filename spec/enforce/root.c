/* Rules for the root file system: where its writes go, and which kernel files are hidden or read-only. */
#include "spec/enforce/rules.h"

#include "base/path.h"

#include <linux/capability.h>

static const char *const masked_paths[] = {
    "/proc/acpi",
    "/proc/asound",
    "/proc/interrupts",
    "/proc/kcore",
    "/proc/keys",
    "/proc/latency_stats",
    "/proc/sched_debug",
    "/proc/scsi",
    "/proc/timer_list",
    "/proc/timer_stats",
    "/sys/devices/virtual/powercap",
    "/sys/firmware",
};

/* The kernel lets uid 0 write to these paths even without any capability. */
static const char *const readonly_paths[] = {"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys",
                                             "/proc/sysrq-trigger"};

static void add_missing(struct enforcement *e, const char *subject, string_list *list,
                        const char *const *wanted, size_t count)
{
    string_list added = {0};

    LIST_DETACH(e->arena, *list);
    for (size_t i = 0; i < count; i++) {
        if (strings_contain(*list, wanted[i]))
            continue;
        LIST_PUSH(e->arena, *list, wanted[i]);
        LIST_PUSH(e->arena, added, wanted[i]);
    }
    if (added.count > 0)
        decide(e, "added", subject, NULL, "enforce", strings_join(e->arena, added, " "));
}

/* A root that an engine unpacked is an image. Whoever submitted it chose its files, so it is not searched for
 * credential stores. */
static bool check_rootfs(struct enforcement *e)
{
    const struct source_facts *root = &e->facts->root;
    const char *path = root->self.names.items[0];
    const char *danger = rootfs_danger(e, &root->self);

    if (e->facts->rootfs_is_host_root)
        return refuse(e, "enforce", "the root %.200s is the host's /", path);
    if (!danger && !is_in_engine_directory(e, &root->self))
        danger = entries_danger(e, root);
    return !danger || is_listed(&root->self, e->profile->mounts_allow) ||
           refuse(e, "mounts.allow", "the root %.200s %s", path, danger);
}

/* Chooses between writing to the engine's own layer and laying an overlay over it. A unique identity has
 * different host IDs at each start, so it can use the engine's layer only through an ID-mapped mount. A pause
 * container writes nothing, and always gets the overlay. */
static void choose_layer(struct enforcement *e)
{
    const struct layer_facts *layer = &e->facts->layer;
    const bool unmappable = layer->path && e->plan->unique_ids && !layer->can_map_ids;

    if (e->plan->layered || e->plan->writes_to_layer)
        return;
    if (layer->path && !unmappable && !e->plan->idle) {
        e->plan->writes_to_layer = true;
        e->plan->layer_path = layer->path;
        e->plan->layer_holds_image = layer->holds_image;
        return;
    }
    e->plan->layered = true;
    if ((unmappable || layer->unknown_driver) && !e->plan->idle)
        decide(e, "overlaid", "engine's layer", NULL, unmappable ? "identity" : "root",
               arena_format(e->arena, "%s, so cp, diff, commit and restart miss what the workload writes",
                            unmappable ? "the kernel cannot map the IDs in it"
                                       : "its storage driver is unknown"));
    else if (!e->config->root.readonly && e->profile->root != ROOT_READ_ONLY)
        decide(e, "overlaid", "root", NULL, "root", "writes go to scratch");
}

/* A Landlock rule is tied to an inode. If a bind's source lies within the root, the bind's write access would
 * apply to that part of the root too. */
static bool binds_part_of_root(const struct enforcement *e)
{
    FOR_EACH (mount, e->config->mounts) {
        if (!mount->options.bind)
            continue;
        FOR_EACH (source, e->facts->sources.items[mount->fact].self.names)
            FOR_EACH (root, e->facts->root.self.names)
                if (path_within(*source, *root))
                    return true;
    }
    return false;
}

bool enforce_root(struct enforcement *e)
{
    struct root *root = &e->config->root;

    if (!check_rootfs(e))
        return false;
    choose_layer(e);
    if (!root->readonly && e->profile->root == ROOT_READ_ONLY) {
        root->readonly = true;

        /* With CAP_SYS_CHROOT the workload could escape to the writable view of the root that is kept for the
         * engine. */
        e->plan->engine_may_write = e->plan->writes_to_layer &&
                                    !(e->profile->capabilities & CAPABILITY(CAP_SYS_CHROOT)) &&
                                    !binds_part_of_root(e);
        decide(e, "read-only", "root", NULL, "root", NULL);
    }
    if (!enforce_scratch_places(e))
        return false;
    add_missing(e, "masked paths", &e->config->masked_paths, masked_paths, COUNT_OF(masked_paths));
    add_missing(e, "read-only paths", &e->config->readonly_paths, readonly_paths, COUNT_OF(readonly_paths));
    return true;
}
