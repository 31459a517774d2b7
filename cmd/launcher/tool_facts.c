/* What the api program is told of the profile and the base, so that it can describe the tool of `mcp`. */
#include "cmd/launcher/launcher.h"

#include "base/fd.h"
#include "base/path.h"
#include "libcontainer-c/admission/image.h"
#include "libcontainer-c/linux/rootfs.h"

#include <fcntl.h>
#include <string.h>

/* The base of `once` has the host's /usr alone, so a link that leads out of that leads nowhere. */
static bool root_has(int root, bool is_hosts, const char *search_path, const char *name)
{
    OWNED_ARENA arena = {0};
    char *rest = arena_strdup(&arena, search_path ? search_path : DEFAULT_PATH);

    for (const char *directory; (directory = strsep(&rest, ":"));) {
        struct error absent;
        struct stat status;
        OWNED_FD program = rootfs_open(root, path_resolve(&arena, directory, name), &absent);
        const char *path = program < 0 ? NULL : fd_path(&arena, program);

        if (path && (!is_hosts || path_within(path, "/usr")) && fstat(program, &status) == 0 &&
            S_ISREG(status.st_mode) && (status.st_mode & 0111))
            return true;
    }
    return false;
}

static bool base_has(const struct base *base, const char *name)
{
    OWNED_ARENA arena = {0};
    struct image image = {.bottom = BOTTOM_HOST_BASE};
    struct error absent;
    OWNED_FD view = base->image ? image_base_open(&arena, base->image, &image, &absent) : -1;
    OWNED_FD root =
        image.bottom == BOTTOM_HOST_BASE ? open(base->rootfs ? base->rootfs : "/", O_PATH | O_CLOEXEC) : -1;
    const char *search_path = environment_find(image.env, "PATH");

    return (view >= 0 && root_has(view, false, search_path, name)) ||
           (root >= 0 && root_has(root, !base->rootfs, search_path, name));
}

int tool_facts_write(const struct launcher *launcher, struct error *err)
{
    static const char *const interpreters[] = {TOOL_INTERPRETERS};
    OWNED_ARENA arena = {0};
    const struct profile *profile = launcher->rules.profile;
    struct tool_facts facts = {.allowed_hosts = profile->network.allow};

    FOR_EACH_IN_ARRAY (name, interpreters)
        if (base_has(&launcher->pools.items[0].base, *name))
            LIST_PUSH(&arena, facts.interpreters, *name);
    if (facts.interpreters.count == 0) {
        fail(err, "the base has no python3, node or sh");
        return -1;
    }
    for (enum limit limit = 0; limit < LIMITS; limit++)
        if (profile->limits[limit] != NO_LIMIT)
            LIST_PUSH(&arena, facts.limits,
                      (struct pair){limit_key(limit)->name,
                                    arena_strdup(&arena, limit_format(limit, profile->limits[limit]).text)});

    return file_in_memory("tool's description", schema_format(&arena, &tool_facts_schema, &facts), err);
}
