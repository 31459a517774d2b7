/* Builds and applies the two Landlock rulesets. */
#include "libcontainer-c/linux/landlock.h"

#include "base/fd.h"

#include <errno.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Defined here because older kernel headers lack them. */
enum { ABI_WITH_REFER = 2, ABI_WITH_TRUNCATE = 3, ABI_WITH_SOCKETS = 9 };
enum { ACCESS_REFER = 1 << 13, ACCESS_TRUNCATE = 1 << 14, ACCESS_RESOLVE_UNIX = 1 << 16 };

/* If the version cannot be read for a passing reason, the feature is assumed to exist. Using it may then fail
 * the start, which is safer than silently running without it. */
static bool has_abi(long wanted)
{
    const long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

    return abi >= wanted || (abi < 0 && errno_is_trouble(errno));
}

bool landlock_can_shut_sockets(void)
{
    return has_abi(ABI_WITH_SOCKETS);
}

bool landlock_can_shut_writes(void)
{
    return has_abi(ABI_WITH_REFER);
}

static bool grant(int ruleset, int place, uint64_t access)
{
    const struct landlock_path_beneath_attr rule = {.allowed_access = access, .parent_fd = place};

    return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

bool landlock_shut_sockets(int root, const int *open_places, size_t count, struct error *err)
{
    /* Every ruleset forbids moving files between directories unless it grants ACCESS_REFER, so that is
     * granted for the whole root. */
    const struct landlock_ruleset_attr handled = {.handled_access_fs = ACCESS_RESOLVE_UNIX | ACCESS_REFER};
    OWNED_FD ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    bool ok = ruleset >= 0 && grant(ruleset, root, ACCESS_REFER);

    for (size_t i = 0; ok && i < count; i++)
        ok = grant(ruleset, open_places[i], ACCESS_RESOLVE_UNIX);
    return (ok && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0) ||
           fail_errno(err, "shut the host's sockets with Landlock");
}

bool landlock_shut_writes(const int *open_places, size_t count, struct error *err)
{
    const uint64_t on_files =
        LANDLOCK_ACCESS_FS_WRITE_FILE | (has_abi(ABI_WITH_TRUNCATE) ? ACCESS_TRUNCATE : 0);
    const struct landlock_ruleset_attr handled = {
        .handled_access_fs = on_files | ACCESS_REFER | LANDLOCK_ACCESS_FS_REMOVE_DIR |
                             LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_CHAR |
                             LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |
                             LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO |
                             LANDLOCK_ACCESS_FS_MAKE_BLOCK | LANDLOCK_ACCESS_FS_MAKE_SYM,
    };
    OWNED_FD ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    bool ok = ruleset >= 0;

    for (size_t i = 0; ok && i < count; i++) {
        struct stat status;

        ok = fstat(open_places[i], &status) == 0 &&
             grant(ruleset, open_places[i], S_ISDIR(status.st_mode) ? handled.handled_access_fs : on_files);
    }
    return (ok && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0) ||
           fail_errno(err, "make the root read-only with Landlock");
}
