/* Finds where the possible scratch places lead in the image, which may have symlinks at those paths. */
#include "libcontainer-c/admission/gather.h"

#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>

void gather_places(struct admission *admission)
{
    const char *const paths[] = {"/tmp", "/workspace",
                                 environment_find(admission->config.process->env, "HOME"),
                                 admission->facts.home};

    FOR_EACH_IN_ARRAY (path, paths) {
        struct place_facts place = {.path = *path};
        struct error err;

        if (!*path || **path != '/' || admission->handles.rootfs < 0)
            continue;
        place.real =
            rootfs_locate_directory(admission->arena, admission->handles.rootfs, *path, &place.links);
        if (!place.real && errno_is_trouble(errno) && !fail_errno(&err, "examine %.200s in the root", *path))
            note_unexamined(admission, NULL, "where the scratch places are", &err);
        LIST_PUSH(admission->arena, admission->facts.places, place);
    }
}
