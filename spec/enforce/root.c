/* The root file system: a base that never changes, scratch places, and the kernel files to hide. */
#include "spec/enforce/rules.h"

#include "base/path.h"
#include "base/text.h"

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

/* The kernel lets user 0 write these without any capability. */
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

static void set_home(struct enforcement *e, const char *home)
{
    string_list *env = &e->config->process->env;
    string_list rest = {0};

    if (text_equal(home, environment_find(*env, "HOME")))
        return;
    FOR_EACH (entry, *env)
        if (!text_starts_with(*entry, "HOME="))
            LIST_PUSH(e->arena, rest, *entry);
    LIST_PUSH(e->arena, rest, arena_format(e->arena, "HOME=%s", home));
    *env = rest;

    const bool fixed = text_equal(home, "/workspace") || text_equal(home, "/tmp");
    decide(e, "set", "env", "HOME", "root",
           fixed ? arena_format(e->arena, "to %s", home) : "to the user's home folder");
}

static const char *settle_home(struct enforcement *e)
{
    const char *given = environment_find(e->config->process->env, "HOME");
    const char *wanted = !text_is_empty(given) ? given : e->facts->home;
    const char *home = wanted && wanted[0] == '/' ? path_clean(e->arena, wanted) : "/";

    if (!text_equal(home, "/root") && !text_starts_with(home, "/home/"))
        home = "/workspace";
    set_home(e, home);
    return home;
}

/* Scratch was made for init's user. Any other can write to /tmp alone. */
void enforce_exec_home(struct enforcement *e)
{
    const char *given = environment_find(e->config->process->env, "HOME");

    if (!e->facts->home)
        set_home(e, "/tmp");
    else if (!given || !strings_contain(e->plan->scratch_places, given))
        set_home(e, e->facts->home);
}

static bool is_covered_by_mount(const struct config *config, const char *place)
{
    FOR_EACH (mount, config->mounts)
        if (path_within(place, mount->destination))
            return true;
    return false;
}

static void add_scratch_places(struct enforcement *e)
{
    const char *const places[] = {"/tmp", "/workspace", settle_home(e),
                                  e->profile->artifacts.dir && !e->plan->idle ? OUTPUT_PLACE : "/tmp"};

    LIST_DETACH(e->arena, e->plan->scratch_places);
    FOR_EACH_IN_ARRAY (place, places) {
        if (is_covered_by_mount(e->config, *place) || strings_contain(e->plan->scratch_places, *place))
            continue;
        LIST_PUSH(e->arena, e->plan->scratch_places, *place);
        decide(e, "added", "scratch", *place, "limits.scratch", NULL);
    }
}

/* What an engine has unpacked is an image, whose files are its submitter's to choose. */
static bool check_rootfs(struct enforcement *e)
{
    const struct source_facts *root = &e->facts->root;
    const char *path = root->self.names.items[0];
    const char *danger = rootfs_danger(e, &root->self);

    if (e->facts->rootfs_is_host_root)
        return refuse(e, "enforce", "the root %.200s is the host's /", path);
    if (!danger && !is_in_engine_folder(e, &root->self))
        danger = entries_danger(e, root);
    return !danger || is_listed(&root->self, e->profile->mounts_allow) ||
           refuse(e, "mounts.allow", "the root %.200s %s", path, danger);
}

bool enforce_root(struct enforcement *e)
{
    struct root *root = &e->config->root;

    if (!check_rootfs(e))
        return false;
    if (!root->readonly && e->profile->root == ROOT_READ_ONLY) {
        root->readonly = true;
        decide(e, "read-only", "root", NULL, "root", NULL);
    } else if (!root->readonly && !e->plan->layered) {
        decide(e, "overlaid", "root", NULL, "root", "writes go to scratch");
    }
    if (e->profile->artifacts.dir && is_covered_by_mount(e->config, OUTPUT_PLACE))
        return refuse(e, "artifacts.dir", "a mount at " OUTPUT_PLACE " would hide the artifacts");
    e->plan->layered = true;
    add_scratch_places(e);
    add_missing(e, "masked paths", &e->config->masked_paths, masked_paths, COUNT_OF(masked_paths));
    add_missing(e, "read-only paths", &e->config->readonly_paths, readonly_paths, COUNT_OF(readonly_paths));
    return true;
}
