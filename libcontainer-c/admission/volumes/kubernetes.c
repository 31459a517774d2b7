/* A pod's volumes and files, as the kubelet and containerd lay them out. */
#include "libcontainer-c/admission/volumes/inquiry.h"

#include "base/path.h"
#include "base/text.h"
#include "spec/plan.h"

#include <string.h>

/* Kubernetes' volumes, by the directory of their plugin. A `local-volume` is a host path, and is not here. */
static const struct {
    const char *pattern;
    enum source_origin origin;
} pod_volumes[] = {
    {"volumes/kubernetes.io~empty-dir/*", ORIGIN_OWN_VOLUME},
    {"volumes/kubernetes.io~csi/*/mount", ORIGIN_CLAIM},
    {"volumes/kubernetes.io~fc/*", ORIGIN_CLAIM},
    {"volumes/kubernetes.io~iscsi/*", ORIGIN_CLAIM},
    {"volumes/kubernetes.io~nfs/*", ORIGIN_CLAIM},
    {"volumes/kubernetes.io~configmap/*", ORIGIN_POD_FILE},
    {"volumes/kubernetes.io~downward-api/*", ORIGIN_POD_FILE},
    {"containers/*/*", ORIGIN_POD_FILE},
    {"etc-hosts", ORIGIN_POD_FILE},
};

/* Whether the container belongs to the pod with this UID. The kubelet puts the UID into the cgroup's path,
 * with underscores for dashes if systemd manages the cgroups. */
static bool is_in_cgroup_of_pod(const struct inquiry *inquiry, const char *uid)
{
    const char *cgroup = inquiry->admission->config.cgroups_path;
    char *slice = arena_format(inquiry->arena, "pod%s.slice", uid);

    for (char *dash = strchr(slice, '-'); dash; dash = strchr(dash, '-'))
        *dash = '_';
    return cgroup && (strstr(cgroup, arena_format(inquiry->arena, "/pod%s/", uid)) || strstr(cgroup, slice));
}

/* All the source's names are tried, because a subPath is a bind in the pod's directory, and only one of its
 * other names shows which volume it is part of. */
enum source_origin origin_in_pod(const struct inquiry *inquiry, const struct host_object *source)
{
    struct arena *arena = inquiry->arena;
    const char *uid = config_pod(&inquiry->admission->config).uid;
    const char *volume_or_file = outermost_match(arena, "**/pods/*/[cev]*", source->names.items[0]);
    const char *pod = volume_or_file ? path_parent(arena, volume_or_file) : NULL;

    if (!pod || !text_equal(path_leaf(pod), uid))
        return ORIGIN_HOST;

    /* A source that does not exist here is accepted too, because `explain` may be given the config of a pod
     * on another host. */
    const bool is_proven =
        (inquiry->engine == ENGINE_KUBERNETES || source->type == 0) && is_in_cgroup_of_pod(inquiry, uid);
    FOR_EACH (name, source->names) {
        const char *rest = path_within(*name, pod);

        FOR_EACH_IN_ARRAY (kind, pod_volumes) {
            const char *top = text_is_empty(rest) ? NULL : outermost_match(arena, kind->pattern, rest);

            if (!top)
                continue;
            if (kind->origin == ORIGIN_POD_FILE)
                return is_proven ? ORIGIN_POD_FILE : ORIGIN_HOST;

            const enum source_origin origin =
                look_behind(inquiry, arena_format(arena, "%s%s", pod, top),
                            arena_format(arena, "**/pods/*/%s", kind->pattern), kind->origin);
            return is_proven || origin == ORIGIN_HOST ? origin : ORIGIN_NAMED_VOLUME;
        }
    }
    return ORIGIN_HOST;
}

/* containerd keeps these under the random ID of the container or of the pod's sandbox. Nobody knows such an
 * ID early enough to write it into a hostPath, so the path is proof enough. */
enum source_origin origin_in_containerd(const struct inquiry *inquiry, const struct host_object *source)
{
    const char *sandbox = pairs_find(inquiry->admission->config.annotations, "io.kubernetes.cri.sandbox-id");
    const struct {
        const char *directory, *id, *rest;
        enum source_origin origin;
    } places[] = {
        {"containers", inquiry->container_id, "volumes/*", ORIGIN_OWN_VOLUME},
        {"image-volumes", sandbox, "*", ORIGIN_IMAGE},
        {"sandboxes", sandbox, "*", ORIGIN_POD_FILE},
    };

    FOR_EACH_IN_ARRAY (place, places)
        if (is_random_id(place->id) &&
            path_matches(arena_format(inquiry->arena, "**/io.containerd.*/%s/%s/%s", place->directory,
                                      place->id, place->rest),
                         source->names.items[0]))
            return place->origin;
    return ORIGIN_HOST;
}
