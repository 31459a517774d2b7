/* What a "cgroup" mount shows on a v1 host: the container's own folder of each hierarchy. */
#include "libcontainer-c/backend/native/setup.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/rootfs.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool is_wanted(const struct setup *setup)
{
    FOR_EACH (mount, setup->config->mounts)
        if (text_starts_with(mount->type, "cgroup"))
            return !cgroup_is_v2(setup->launch->cgroup);
    return false;
}

bool cgroup_view_clone(struct setup *setup, struct error *err)
{
    if (!is_wanted(setup))
        return true;
    FOR_EACH (folder, setup->launch->cgroup->folders) {
        OWNED_FD fd = open(folder->path, O_PATH | O_CLOEXEC);
        const int tree = tree_clone(fd, false, err);

        if (tree < 0 || !mount_set_propagation(tree, MS_PRIVATE, err))
            return fail_within(err, "cgroup %s", folder->path);
        LIST_PUSH(setup->arena, setup->cgroup_trees, tree);
    }
    return true;
}

/* "cpu" and "cpuacct" both lead to "cpu,cpuacct". */
static bool link_controllers(const struct setup *setup, int tmpfs, const char *name, struct error *err)
{
    char *rest = strchr(name, ',') ? arena_strdup(setup->arena, name) : NULL;

    for (const char *controller; (controller = strsep(&rest, ","));)
        if (symlinkat(name, tmpfs, controller) < 0)
            return fail_errno(err, "link cgroup %s", controller);
    return true;
}

bool cgroup_view_fill(const struct setup *setup, int tmpfs, struct error *err)
{
    for (size_t i = 0; i < setup->cgroup_trees.count; i++) {
        const char *name = path_leaf(setup->launch->cgroup->folders.items[i].mount);
        OWNED_FD point = rootfs_make(tmpfs, name, NODE_FOLDER, err);

        if (point < 0 || !tree_attach(setup->cgroup_trees.items[i], point, err) ||
            !link_controllers(setup, tmpfs, name, err))
            return false;
    }
    return true;
}
