#include "cmd/runcage/once_flags.h"

#include "libcontainer-c/admission/image.h"

/* An empty path is most likely a variable that was not set. */
static bool take_path(const char *flag, string_list given, const char **path, struct error *err)
{
    *path = given.count > 0 ? given.items[given.count - 1] : NULL;
    return !*path || **path || fail(err, "--%s: the path is empty", flag);
}

static bool take_image(string_list given, struct once_options *once, struct error *err)
{
    if (given.count == 0)
        return true;
    once->image = given.items[given.count - 1];
    if (once->rootfs)
        return fail(err, "give either --image or --rootfs");
    return *once->image ? image_base_obtain(once->image, err) : fail(err, "--image: the name is empty");
}

bool once_flags_read(const struct once_flags *flags, struct once_options *once, struct error *err)
{
    *once = flags->once;
    if (flags->workspace.count > 1)
        return fail(err, "--workspace: a sandbox has only one (to show more, read-only: --mount)");
    return take_path("workspace", flags->workspace, &once->workspace, err) &&
           take_path("artifacts", flags->artifacts, &once->artifacts, err) &&
           take_path("rootfs", flags->rootfs, &once->rootfs, err) && take_image(flags->image, once, err);
}
