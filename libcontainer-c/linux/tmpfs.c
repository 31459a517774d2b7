/* Reconfigures a mounted tmpfs with fspick. */
#include "libcontainer-c/linux/tmpfs.h"

#include "base/fd.h"
#include "base/text.h"

#include <inttypes.h>
#include <linux/mount.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

/* `now` is 0 for no limit. */
static bool lower(int root, const char *option, uint64_t now, uint64_t most, struct error *err)
{
    char digits[24];

    if (most == UINT64_MAX || (now > 0 && now <= most))
        return true;
    text_format(digits, sizeof digits, "%" PRIu64, most);

    OWNED_FD context = (int)syscall(SYS_fspick, root, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
    return (context >= 0 && syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, option, digits, 0) == 0 &&
            syscall(SYS_fsconfig, context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) == 0) ||
           fail_errno(err, "set a tmpfs's %s to %s", option, digits);
}

bool tmpfs_shrink(int root, uint64_t bytes, uint64_t files, struct error *err)
{
    struct statfs status;

    if (fstatfs(root, &status) < 0)
        return fail_errno(err, "examine a tmpfs");
    return lower(root, "size", status.f_blocks * (uint64_t)status.f_bsize, bytes, err) &&
           lower(root, "nr_inodes", status.f_files, files, err);
}
