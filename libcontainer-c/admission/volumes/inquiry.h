/* What gather_volumes.c asks about each engine's volumes, and the tests that the answers share. */
#pragma once

#include "libcontainer-c/admission/admission.h"
#include "libcontainer-c/linux/mount_table.h"

/* ENGINE_KUBERNETES is containerd or CRI-O, called by the kubelet. */
enum engine { ENGINE_OTHER, ENGINE_DOCKER, ENGINE_PODMAN, ENGINE_KUBERNETES };

struct inquiry {
    struct arena *arena;
    const struct admission *admission;
    mount_table table;
    enum engine engine;
    const char *container_id; /* the engine's; NULL for ENGINE_OTHER */
};

/* Whether it has the form of the IDs that engines draw for containers and anonymous volumes. */
bool is_random_id(const char *text);

/* The outermost directory on the way to `path` that matches, or NULL. What lies deeper can be a workload's
 * own work. */
const char *outermost_match(struct arena *arena, const char *pattern, const char *path);

/* What the volume at `top` amounts to, given what is mounted there. A local volume with `o=bind` shows a
 * host path, and so can one with a disk or an overlay. `pattern` matches the volume's other places. */
enum source_origin look_behind(const struct inquiry *inquiry, const char *top, const char *pattern,
                               enum source_origin origin);

/* Each gives ORIGIN_HOST for what it does not recognise. `home` is the engine's top directory. */
enum source_origin origin_in_pod(const struct inquiry *inquiry, const struct host_object *source);
enum source_origin origin_in_containerd(const struct inquiry *inquiry, const struct host_object *source);
enum source_origin origin_in_docker(const struct inquiry *inquiry, const char *home, const char *volume);
enum source_origin origin_in_podman(const struct inquiry *inquiry, const struct mount *mount,
                                    const char *home, const char *volume);

/* Whether `path` lies in an image that the engine has mounted. */
bool is_docker_image(const struct inquiry *inquiry, const char *path);
bool is_podman_image(const struct inquiry *inquiry, const char *path);
