/* Rules for the home directory, and for the scratch places: the directories that stay writable in a read-only
 * root. If the image has a symlink at such a path, the link's target becomes writable. */
#include "spec/enforce/rules.h"

#include "base/path.h"
#include "base/text.h"

/* Nothing at or beneath these paths becomes writable, even if HOME or a symlink points there. */
static const char *const system_trees[] = {
    "/bin",
    "/boot",
    "/dev",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/nonexistent",
    "/proc",
    "/sbin",
    "/sys",
    "/usr/bin",
    "/usr/games",
    "/usr/include",
    "/usr/lib*",
    "/usr/local/bin",
    "/usr/local/etc",
    "/usr/local/include",
    "/usr/local/lib*",
    "/usr/local/sbin",
    "/usr/sbin",
    "/var/empty",
    "/var/lib/apt",
    "/var/lib/dpkg",
    "/var/lib/rpm",
};

/* These directories never become writable themselves, but a subdirectory such as /var/lib/postgresql can. */
static const char *const system_directories[] = {
    "/",          "/home", "/nix",       "/opt",     "/run",     "/usr",     "/usr/local", "/usr/local/share",
    "/usr/share", "/var",  "/var/cache", "/var/lib", "/var/log", "/var/run", "/var/spool",
};

static void set_home(struct enforcement *e, const char *home)
{
    string_list *env = &e->process->env;

    *env = environment_without(e->arena, *env, "HOME");
    LIST_PUSH(e->arena, *env, arena_format(e->arena, "HOME=%s", home));

    const bool fixed = text_equal(home, "/workspace") || text_equal(home, "/");
    decide(e, "set", "env", "HOME", "root",
           fixed ? arena_format(e->arena, "to %s", home) : "to the user's home folder");
}

/* A writable layer needs no scratch place but /tmp, and the engine would list an added mount point among the
 * container's changes. */
static bool is_writable_layer(const struct enforcement *e)
{
    return e->plan->writes_to_layer && !e->config->root.readonly;
}

static const char *choose_home(struct enforcement *e)
{
    const char *given = environment_find(e->process->env, "HOME");

    if (!text_is_empty(given))
        return given;

    /* A home of / in passwd is how podman says that a user has none. */
    const bool has_home = e->facts->home && !text_equal(e->facts->home, "/");
    const char *home = has_home ? e->facts->home : is_writable_layer(e) ? "/" : "/workspace";
    e->verdict->plan.process.supplies_home = true;
    set_home(e, home);
    return home;
}

/* `facts->home` is set only if the exec runs as init's user. Any other user's home is looked up inside the
 * container, because the workload may have added that user. */
void enforce_exec_home(struct enforcement *e)
{
    if (e->facts->home && text_is_empty(environment_find(e->process->env, "HOME")))
        set_home(e, e->facts->home);
}

static bool is_covered_by_mount(const struct config *config, const char *place)
{
    FOR_EACH (mount, config->mounts)
        if (path_within(place, mount->destination))
            return true;
    return false;
}

/* A path with no facts, because the root could not be examined, is assumed to involve no symlinks. */
static struct place_facts facts_about(struct enforcement *e, const char *path)
{
    FOR_EACH (place, e->facts->places)
        if (text_equal(place->path, path))
            return *place;
    return (struct place_facts){.path = path, .real = path[0] == '/' ? path_clean(e->arena, path) : NULL};
}

static bool can_be_writable(const struct place_facts *place)
{
    return place->real && !path_matches_any(STRINGS_OF(system_trees), place->real) &&
           !strings_contain(STRINGS_OF(system_directories), place->real);
}

/* A layer survives a restart, so the workload itself may have planted a symlink in a writable place, to make
 * the link's target writable at the next start. */
static bool follows_writable_link(const struct place_facts *place, const struct place_facts *all,
                                  size_t count)
{
    FOR_EACH (link, place->links)
        for (size_t i = 0; i < count; i++)
            if (can_be_writable(&all[i]) && path_within(*link, all[i].real))
                return true;
    return false;
}

static void add_place(struct enforcement *e, const char *path)
{
    if (is_covered_by_mount(e->config, path) || strings_contain(e->plan->scratch_places, path))
        return;
    LIST_PUSH(e->arena, e->plan->scratch_places, path);
    decide(e, "added", "scratch", path, "limits.scratch", NULL);
}

bool enforce_scratch_places(struct enforcement *e)
{
    const bool has_output = e->profile->artifacts.dir && !e->plan->idle;
    const struct place_facts places[] = {
        facts_about(e, "/tmp"),
        facts_about(e, "/workspace"),
        facts_about(e, choose_home(e)),
        {.path = OUTPUT_PLACE, .real = has_output ? OUTPUT_PLACE : NULL},
    };
    const size_t wanted = is_writable_layer(e) ? 1 : COUNT_OF(places) - 1;

    if (e->profile->artifacts.dir && is_covered_by_mount(e->config, OUTPUT_PLACE))
        return refuse(e, "artifacts.dir", "a mount at " OUTPUT_PLACE " would hide the artifacts");
    LIST_DETACH(e->arena, e->plan->scratch_places);
    for (const struct place_facts *place = places; place < places + wanted; place++)
        if (can_be_writable(place) && !is_covered_by_mount(e->config, path_clean(e->arena, place->path)) &&
            !follows_writable_link(place, places, COUNT_OF(places)))
            add_place(e, place->real);
    if (has_output)
        add_place(e, OUTPUT_PLACE);
    return true;
}
