/* Finds out which sources of binds are an engine's volumes, and whose they are. A bundle does not say, and
 * whoever submits a container chooses most of what the bundle holds: paths, the names of volumes, annotations
 * and the parent cgroup. So each answer rests on something that the engine alone decides, starting with the
 * bundle's own location. */
#include "libcontainer-c/admission/gather.h"

#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/admission/volumes/inquiry.h"

#include <string.h>

static void identify_engine(struct inquiry *inquiry)
{
    const char *bundle = inquiry->admission->bundle;
    const char *parent = path_parent(inquiry->arena, bundle);
    const char *cgroup = inquiry->admission->config.cgroups_path;

    if (path_matches("**/io.containerd.runtime.v2.task/k8s.io/*", bundle)) {
        inquiry->engine = ENGINE_KUBERNETES;
        inquiry->container_id = path_leaf(bundle);
    } else if (path_matches("**/io.containerd.runtime.v2.task/moby*/*", bundle)) {
        inquiry->engine = ENGINE_DOCKER;
        inquiry->container_id = path_leaf(bundle);
    } else if (path_matches("**/*-containers/*/userdata", bundle)) {
        /* CRI-O and podman keep their bundles alike, but only CRI-O puts "crio" into the name of the
         * container's cgroup. */
        inquiry->container_id = path_leaf(parent);
        inquiry->engine =
            text_ends_with(cgroup, arena_format(inquiry->arena, "/crio-%s", path_leaf(parent))) ||
                    text_ends_with(cgroup, arena_format(inquiry->arena, ":crio:%s", path_leaf(parent)))
                ? ENGINE_KUBERNETES
                : ENGINE_PODMAN;
    }
}

/* Docker and podman both keep a volume in STORE/volumes/NAME/_data. */
static enum source_origin origin_by_name(const struct inquiry *inquiry, const struct mount *mount,
                                         const char *path)
{
    struct arena *arena = inquiry->arena;
    const char *top = outermost_match(arena, "**/volumes/*/_data", path);

    if (!top)
        return ORIGIN_HOST;

    const char *directory = path_parent(arena, top);
    const char *volume = path_leaf(directory);
    const char *home = path_parent(arena, path_parent(arena, directory));
    enum source_origin origin = ORIGIN_HOST;

    if (inquiry->engine == ENGINE_DOCKER)
        origin = origin_in_docker(inquiry, home, volume);
    else if (inquiry->engine == ENGINE_PODMAN)
        origin = origin_in_podman(inquiry, mount, home, volume);
    else if (text_equal(home, "/var/lib/docker") || text_equal(home, "/var/lib/containers/storage"))
        origin = ORIGIN_NAMED_VOLUME;
    return origin == ORIGIN_HOST
               ? origin
               : look_behind(inquiry, top, arena_format(arena, "**/volumes/%s/_data", volume), origin);
}

static enum source_origin origin_of(const struct inquiry *inquiry, const struct mount *mount,
                                    const struct host_object *source)
{
    enum source_origin origin = ORIGIN_HOST;

    if (inquiry->engine == ENGINE_KUBERNETES || inquiry->engine == ENGINE_OTHER)
        origin = origin_in_pod(inquiry, source);
    if (inquiry->engine == ENGINE_KUBERNETES)
        return origin != ORIGIN_HOST ? origin : origin_in_containerd(inquiry, source);
    FOR_EACH (name, source->names)
        origin = origin != ORIGIN_HOST ? origin : origin_by_name(inquiry, mount, *name);
    if (origin != ORIGIN_HOST || !text_equal(source->fs_type, "overlay"))
        return origin;
    FOR_EACH (name, source->names)
        if ((inquiry->engine == ENGINE_DOCKER && is_docker_image(inquiry, *name)) ||
            (inquiry->engine == ENGINE_PODMAN && is_podman_image(inquiry, *name)))
            return ORIGIN_IMAGE;
    return ORIGIN_HOST;
}

/* podman asks for an image mount as an overlay with no upper layer, whose two lower layers are the image and
 * an empty directory in the bundle. */
void bind_image_mounts(struct admission *admission)
{
    FOR_EACH (mount, admission->config.mounts) {
        const char *lower = text_equal(mount->type, "overlay") && mount->options.data.count == 1
                                ? mount_data_find(&mount->options, "lowerdir")
                                : NULL;
        const char *colon = lower ? strchr(lower, ':') : NULL;

        if (!colon || strchr(colon + 1, ':') || !path_matches("**/userdata/overlay/*/lower", colon + 1))
            continue;
        *mount = (struct mount){.destination = mount->destination,
                                .type = "bind",
                                .source = arena_strndup(admission->arena, lower, (size_t)(colon - lower))};
        mount_options_add(admission->arena, &mount->options, "bind,ro");
    }
}

void gather_volumes(struct admission *admission, mount_table table)
{
    OWNED_ARENA arena = {0};
    struct inquiry inquiry = {.arena = &arena, .admission = admission, .table = table};

    /* A sandbox of `once` or `serve` has no bundle, and no engine. */
    if (!admission->config_path)
        return;
    identify_engine(&inquiry);
    FOR_EACH (mount, admission->config.mounts) {
        struct source_facts *source = &admission->facts.sources.items[mount->fact];

        if (source->self.names.count > 0)
            source->origin = origin_of(&inquiry, mount, &source->self);
    }
}
