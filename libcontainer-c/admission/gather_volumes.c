/* Which sources of binds are an engine's volumes, and whose they are. A bundle does not say, and a submitter
 * chooses most of what it holds: paths, the names of volumes, annotations and the parent cgroup. So each
 * answer rests on something that the engine alone decides, starting with the place of the bundle. */
#include "libcontainer-c/admission/gather.h"

#include "base/path.h"
#include "base/text.h"
#include "spec/json.h"
#include "spec/plan.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { ID_LENGTH = 64 };

/* In a pod, the engine is containerd or CRI-O. */
enum engine { ENGINE_OTHER, ENGINE_DOCKER, ENGINE_PODMAN, ENGINE_KUBERNETES };

struct inquiry {
    struct arena *arena;
    const struct admission *admission;
    mount_table table;
    enum engine engine;
    const char *container_id; /* the engine's; NULL for ENGINE_OTHER */
};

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

static bool ends_with(const char *text, const char *suffix)
{
    return text && strlen(text) >= strlen(suffix) && text_equal(text + strlen(text) - strlen(suffix), suffix);
}

static bool is_random_id(const char *text)
{
    return text && strlen(text) == ID_LENGTH && strspn(text, "0123456789abcdef") == ID_LENGTH;
}

/* The outermost directory on the way to `path` that matches, or NULL. What lies deeper can be a workload's
 * own work. */
static const char *outermost_match(struct arena *arena, const char *pattern, const char *path)
{
    const char *found = NULL;

    for (; path[1] != '\0' && path_matches(pattern, path); path = path_parent(arena, path))
        found = path;
    return found;
}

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
        /* CRI-O and podman keep their bundles alike, but each names the container's cgroup after itself. */
        inquiry->container_id = path_leaf(parent);
        inquiry->engine =
            ends_with(cgroup, arena_format(inquiry->arena, "/crio-%s", path_leaf(parent))) ||
                    ends_with(cgroup, arena_format(inquiry->arena, ":crio:%s", path_leaf(parent)))
                ? ENGINE_KUBERNETES
                : ENGINE_PODMAN;
    }
}

/* A file system that is mounted for a volume appears nowhere but in the engine's places for that volume. */
static bool is_mounted_for_volume(const struct inquiry *inquiry, const struct mount_entry *entry,
                                  const char *pattern)
{
    const string_list names = mount_table_names(inquiry->arena, inquiry->table, entry, entry->point);

    FOR_EACH (name, names)
        if (!path_matches(pattern, *name) && !path_matches("**/pods/*/volume-subpaths", *name) &&
            !path_matches("**/plugins/kubernetes.io", *name))
            return false;
    return true;
}

/* What the volume at `top` amounts to, given what is mounted there. A local volume with `o=bind` shows a
 * host path, and so can one with a disk or an overlay. `pattern` matches the volume's other places. */
static enum source_origin look_behind(const struct inquiry *inquiry, const char *top, const char *pattern,
                                      enum source_origin origin)
{
    FOR_EACH (entry, inquiry->table) {
        const char *rest = path_within(entry->point, top);

        if (!rest)
            continue;
        if (*rest || !is_mounted_for_volume(inquiry, entry, pattern))
            return ORIGIN_HOST;
        if (origin == ORIGIN_CLAIM || text_equal(entry->type, "tmpfs") ||
            text_equal(entry->type, "hugetlbfs"))
            continue;
        if (!text_starts_with(entry->type, "nfs") && !text_equal(entry->type, "cifs"))
            return ORIGIN_HOST;
        origin = ORIGIN_NAMED_VOLUME;
    }
    return origin;
}

/* The kubelet puts the pod's UID into the cgroup's path, with underscores for systemd. */
static bool is_in_cgroup_of_pod(const struct inquiry *inquiry, const char *uid)
{
    const char *cgroup = inquiry->admission->config.cgroups_path;
    char *slice = arena_format(inquiry->arena, "pod%s.slice", uid);

    for (char *dash = strchr(slice, '-'); dash; dash = strchr(dash, '-'))
        *dash = '_';
    return cgroup && (strstr(cgroup, arena_format(inquiry->arena, "/pod%s/", uid)) || strstr(cgroup, slice));
}

/* A subPath is a mount in the pod's directory, and one of its other names is its place in the volume. */
static enum source_origin origin_in_pod(const struct inquiry *inquiry, const struct host_object *source)
{
    struct arena *arena = inquiry->arena;
    const char *uid = config_pod(&inquiry->admission->config).uid;
    const char *volume_or_file = outermost_match(arena, "**/pods/*/[cev]*", source->names.items[0]);
    const char *pod = volume_or_file ? path_parent(arena, volume_or_file) : NULL;

    if (!pod || !text_equal(path_leaf(pod), uid))
        return ORIGIN_HOST;

    /* `explain` may be given the config of a pod on another host, without its bundle. */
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

/* containerd keeps these under the ID of the container or of the pod's sandbox. Nobody knows such an ID
 * in time to write it into a hostPath. */
static enum source_origin origin_in_containerd(const struct inquiry *inquiry,
                                               const struct host_object *source)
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

/* Returns NULL if it cannot be read. */
static const struct json *read_docker_record(const struct inquiry *inquiry, struct arena *arena,
                                             const char *home, const char *name)
{
    const char *path = arena_format(arena, "%s/containers/%s/%s", home, inquiry->container_id, name);
    const struct json *record = NULL;
    struct bytes text;
    struct error unreadable;

    return file_read(arena, AT_FDCWD, path, JSON_MOST_BYTES, &text, &unreadable) &&
                   json_parse(arena, path, text, JSON_STRICT, &record, &unreadable)
               ? record
               : NULL;
}

static const struct json *member_of(const struct json *object, const char *key)
{
    return object && object->type == JSON_OBJECT ? json_member(object, key) : NULL;
}

static const char *text_of(const struct json *object, const char *key)
{
    const struct json *member = member_of(object, key);

    return member ? member->text : NULL;
}

/* Docker's record of the container tells a volume from a bind of its directory, and holds the name that the
 * submitter gave, if any. `--volumes-from` copies the other container's entries as they are. */
static enum source_origin origin_in_docker(const struct inquiry *inquiry, const char *home,
                                           const char *volume)
{
    OWNED_ARENA arena = {0};
    const struct json *mounts =
        member_of(read_docker_record(inquiry, &arena, home, "config.v2.json"), "MountPoints");

    for (const struct json *mount = mounts ? mounts->first : NULL; mount; mount = mount->next) {
        if (!text_equal(text_of(mount, "Type"), "volume") || !text_equal(text_of(mount, "Name"), volume))
            continue;
        if (!is_random_id(volume) || !text_is_empty(text_of(member_of(mount, "Spec"), "Source")))
            return ORIGIN_NAMED_VOLUME;

        const struct json *host_config = read_docker_record(inquiry, &arena, home, "hostconfig.json");
        const struct json *lenders = member_of(host_config, "VolumesFrom");
        return host_config && (!lenders || json_is_empty(lenders)) ? ORIGIN_OWN_VOLUME : ORIGIN_NAMED_VOLUME;
    }
    return ORIGIN_HOST;
}

static bool is_older(const struct stat *a, const struct stat *b)
{
    return a->st_mtim.tv_sec != b->st_mtim.tv_sec ? a->st_mtim.tv_sec < b->st_mtim.tv_sec
                                                  : a->st_mtim.tv_nsec < b->st_mtim.tv_nsec;
}

/* podman's records are in a database of its own. But it makes a container's directory first and the volumes
 * that it lacks next, and changes neither directory again. So a volume that the container has had by this
 * name from its start, and that is no older than it, was made for it. */
static enum source_origin origin_in_podman(const struct inquiry *inquiry, const struct mount *mount,
                                           const char *home, const char *volume)
{
    struct arena *arena = inquiry->arena;
    const char *store = path_leaf(path_parent(arena, path_parent(arena, inquiry->admission->bundle)));
    struct stat container;
    struct stat directory;

    if (stat(arena_format(arena, "%s/%s/%s", home, store, inquiry->container_id), &container) < 0 ||
        stat(arena_format(arena, "%s/volumes/%s", home, volume), &directory) < 0)
        return ORIGIN_HOST;
    return is_random_id(volume) && ends_with(mount->source, arena_format(arena, "/%s/_data", volume)) &&
                   !is_older(&directory, &container)
               ? ORIGIN_OWN_VOLUME
               : ORIGIN_NAMED_VOLUME;
}

/* Docker and podman both keep a volume in HOME/volumes/NAME/_data. */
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
    return origin;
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
