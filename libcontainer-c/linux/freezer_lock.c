/* Takes the freezer's lock file around each freeze and thaw. */
#include "libcontainer-c/linux/freezer_lock.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#define LOCK_FILE "freezer.lock"

int freezer_lock_create(int directory, struct error *err)
{
    const int lock = openat(directory, LOCK_FILE, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);

    return lock >= 0 ? lock : fail_fd_errno(err, "create " LOCK_FILE);
}

bool freezer_set_paused(int directory, const struct cgroup *cgroup, bool paused, struct error *err)
{
    OWNED_FD lock = openat(directory, LOCK_FILE, O_RDONLY | O_CLOEXEC);

    if (lock < 0 ? errno != ENOENT : !fd_lock(lock, LOCK_EX))
        return fail_errno(err, "lock " LOCK_FILE);
    return cgroup_freeze(cgroup, paused, err);
}

/* The state is checked again under the lock, because the disk watcher may have thawed the cgroup in
 * between. */
bool freezer_is_paused(int directory, const struct cgroup *cgroup)
{
    if (!cgroup_is_frozen(cgroup))
        return false;

    OWNED_FD lock = openat(directory, LOCK_FILE, O_RDONLY | O_CLOEXEC);
    return lock < 0 || (fd_lock(lock, LOCK_SH | LOCK_NB) && cgroup_is_frozen(cgroup));
}

enum borrowing freezer_borrow(int lock, const struct cgroup *cgroup, struct error *err)
{
    /* This check comes before the lock too. While the lock is held, freezer_is_paused says no, so a paused
     * container would be shown as running for a moment. */
    if (cgroup_is_frozen(cgroup))
        return FREEZER_PAUSED;
    if (!fd_lock(lock, LOCK_EX | LOCK_NB))
        return FREEZER_BUSY;

    const bool paused = cgroup_is_frozen(cgroup);
    if (!paused && cgroup_request_freeze(cgroup, true, err))
        return FREEZER_BORROWED;
    (void)flock(lock, LOCK_UN);
    return paused ? FREEZER_PAUSED : FREEZER_FAILED;
}

bool freezer_give_back(int lock, const struct cgroup *cgroup, struct error *err)
{
    const bool thawed = cgroup_request_freeze(cgroup, false, err);

    (void)flock(lock, LOCK_UN);
    return thawed;
}
