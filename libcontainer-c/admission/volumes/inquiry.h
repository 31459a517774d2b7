/* What gather_volumes.c asks about each engine's volumes, and the helpers with which those questions are
 * answered. */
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
    const char *container_id; /* the engine's ID for the container; NULL for ENGINE_OTHER */
};

/* Whether the text has the form of the random IDs that engines give to containers and anonymous volumes. */
bool is_random_id(const char *text);

/* Returns the outermost directory on the way to `path` that matches the pattern, or NULL. A deeper match is
 * not trusted, because a workload can create directories with any names inside its own volume. */
const char *outermost_match(struct arena *arena, const char *pattern, const char *path);

/* Corrects a volume's `origin` by what is really mounted at `top`. A local volume that was created with
 * `o=bind`, or from a disk or an overlay, can show any of the host's files, and so counts as a host path.
 * `pattern` matches the other places where the engine mounts this volume. */
enum source_origin look_behind(const struct inquiry *inquiry, const char *top, const char *pattern,
                               enum source_origin origin);

/* Each origin_in function says what kind of volume a bind's source is, and returns ORIGIN_HOST for a source
 * that it does not recognise. `home` is the engine's top directory. */
enum source_origin origin_in_pod(const struct inquiry *inquiry, const struct host_object *source);
enum source_origin origin_in_containerd(const struct inquiry *inquiry, const struct host_object *source);
enum source_origin origin_in_docker(const struct inquiry *inquiry, const char *home, const char *volume);
enum source_origin origin_in_podman(const struct inquiry *inquiry, const struct mount *mount,
                                    const char *home, const char *volume);

/* Whether `path` lies in an image that the engine has mounted. */
bool is_docker_image(const struct inquiry *inquiry, const char *path);
bool is_podman_image(const struct inquiry *inquiry, const char *path);
