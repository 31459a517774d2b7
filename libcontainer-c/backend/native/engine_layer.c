/* A root that is the engine's own layer, so that the engine and the workload see the same files.
 *
 * If the profile makes it read-only, the root is split rather than mounted read-only. A hard link or a rename
 * works only within one mount, so the scratch places have to stay on the root's own, which so stays writable.
 * Every other directory is bound onto itself and made read-only. That leaves the directories above a scratch
 * place, such as / and /home, and Landlock shuts those. */
#include "libcontainer-c/backend/native/root_layers.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/landlock.h"
#include "libcontainer-c/linux/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each costs a mount. An image with more gets one read-only mount, and a bind for each scratch place. */
enum { MAX_SPLIT_ENTRIES = 512 };

/* Private, since Docker mounts a container's volumes on its own mount of the layer to copy files. */
bool engine_layer_clone(struct setup *setup, struct error *err)
{
    setup->root = tree_clone(AT_FDCWD, false, err);
    return (setup->root >= 0 && mount_set_attributes(setup->root, NO_PRIVILEGED_FILES, false, err) &&
            mount_set_propagation(setup->root, MS_PRIVATE, err) &&
            (!setup->plan->unique_ids ||
             mount_set_id_mapping(setup->root, setup->user_namespace, false, err))) ||
           fail_within(err, "mount the engine's layer");
}
