/* Fills a "cgroup" mount with binds of the host's cgroup directories, where a new mount of cgroup2 is not
 * possible. On a cgroup v1 host, the container sees its own directory of each hierarchy. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <unistd.h>

bool is_cgroup_mount(const struct mount *mount)
{
    return text_equal(mount->type, "cgroup") || text_equal(mount->type, "cgroup2");
}

bool shows_v1_cgroups(const struct setup *setup, const struct mount *mount)
{
    const struct cgroup *cgroup = setup->launch->cgroup;

    return is_cgroup_mount(mount) && cgroup->directories.count > 0 && !cgroup_is_v2(cgroup) &&
           (setup->plan->enforced || text_equal(mount->type, "cgroup"));
}

static int clone_directory(const char *path, bool recursive, struct error *err)
{
    OWNED_FD directory = open(path, O_PATH | O_CLOEXEC);
    OWNED_FD tree = tree_clone(directory, recursive, err);

    if (tree >= 0 && mount_set_propagation(tree, MS_PRIVATE | MS_REC, err))
        return fd_take(&tree);
    return fail_fd_within(err, "cgroup %s", path);
}

/* A process in a user namespace may mount cgroup2 only if it also has a cgroup namespace of its own. */
static bool needs_bind(const struct setup *setup)
{
    const bool may_mount =
        config_makes_namespace(setup->config, NS_CGROUP) || (!setup->rootless && setup->user_namespace < 0);
    OWNED_FD top = open(CGROUP_ROOT, O_PATH | O_CLOEXEC);

    return !may_mount ||
           (setup->launch->cgroup->directories.count == 0 && !is_on_file_system(top, CGROUP2_SUPER_MAGIC));
}

bool cgroup_view_clone(struct setup *setup, struct error *err)
{
    const struct cgroup *cgroup = setup->launch->cgroup;

    FOR_EACH (mount, setup->config->mounts) {
        int *tree = &setup->trees[mount - setup->config->mounts.items];

        if (shows_v1_cgroups(setup, mount)) {
            /* All such mounts share one set of clones. */
            for (size_t i = setup->cgroup_trees.count; i < cgroup->directories.count; i++) {
                LIST_PUSH(setup->arena, setup->cgroup_trees,
                          clone_directory(cgroup->directories.items[i].path, false, err));
                if (setup->cgroup_trees.items[i] < 0)
                    return false;
            }
        } else if (is_cgroup_mount(mount) && needs_bind(setup)) {
            *tree = clone_directory(cgroup_is_v2(cgroup) ? cgroup->directories.items[0].path : CGROUP_ROOT,
                                    true, err);
            if (*tree < 0)
                return false;
        }
    }
    return true;
}

bool cgroup_view_fill(const struct setup *setup, int tmpfs, struct error *err)
{
    for (size_t i = 0; i < setup->cgroup_trees.count; i++) {
        const char *name = path_leaf(setup->launch->cgroup->directories.items[i].mount);
        OWNED_FD point = rootfs_make(tmpfs, name, NODE_DIRECTORY, err);
        int *tree = &setup->cgroup_trees.items[i];

        if (point < 0 || !mount_order_renew(setup, tree, err) || !tree_attach(*tree, point, err))
            return false;

        /* A hierarchy named "cpu,cpuacct" gets the links "cpu" and "cpuacct", which is where programs look.
         */
        char *rest = strchr(name, ',') ? arena_strdup(setup->arena, name) : NULL;
        for (const char *controller; (controller = strsep(&rest, ","));)
            if (symlinkat(name, tmpfs, controller) < 0)
                return fail_errno(err, "link cgroup %s", controller);
    }
    return true;
}
