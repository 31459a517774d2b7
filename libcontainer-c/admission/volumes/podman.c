/* Recognises podman's volumes. podman keeps its records in a database, so this goes by its directories
 * instead. */
#include "libcontainer-c/admission/volumes/inquiry.h"

#include "base/path.h"
#include "base/text.h"

#include <sys/stat.h>
#include <unistd.h>

static bool is_older(const struct stat *a, const struct stat *b)
{
    return a->st_mtim.tv_sec != b->st_mtim.tv_sec ? a->st_mtim.tv_sec < b->st_mtim.tv_sec
                                                  : a->st_mtim.tv_nsec < b->st_mtim.tv_nsec;
}

/* podman makes a container's directory first and the container's missing volumes next, and changes neither
 * directory again. So a volume with a random name that is no older than the container's directory was made
 * for this container. */
enum source_origin origin_in_podman(const struct inquiry *inquiry, const struct mount *mount,
                                    const char *home, const char *volume)
{
    struct arena *arena = inquiry->arena;
    const char *store = path_leaf(path_parent(arena, path_parent(arena, inquiry->admission->bundle)));
    struct stat container;
    struct stat directory;

    if (stat(arena_format(arena, "%s/%s/%s", home, store, inquiry->container_id), &container) < 0 ||
        stat(arena_format(arena, "%s/volumes/%s", home, volume), &directory) < 0)
        return ORIGIN_HOST;
    return is_random_id(volume) && text_ends_with(mount->source, arena_format(arena, "/%s/_data", volume)) &&
                   !is_older(&directory, &container)
               ? ORIGIN_OWN_VOLUME
               : ORIGIN_NAMED_VOLUME;
}

/* Only a layer that was unpacked from an image's archive has a tar-split file. A container's root has
 * none. */
bool is_podman_image(const struct inquiry *inquiry, const char *path)
{
    struct arena *arena = inquiry->arena;
    const char *top = outermost_match(arena, "**/overlay/*/merged", path);
    const char *layer = top ? path_parent(arena, top) : NULL;

    return layer &&
           access(arena_format(arena, "%s/../../overlay-layers/%s.tar-split.gz", layer, path_leaf(layer)),
                  F_OK) == 0;
}
