/* Signalling and killing all the processes of a cgroup. */
#include "libcontainer-c/linux/cgroup_files.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/number.h"
#include "base/path.h"
#include "libcontainer-c/linux/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

enum { KILL_TIMEOUT_MS = 10000, PIDFDS_AT_ONCE = 128 };

static bool is_gone(const struct error *err)
{
    return err->code == ENOENT || err->code == ENODEV;
}

static bool add_members(struct arena *arena, const char *path, pid_list *members, struct error *err)
{
    string_list children = {0};
    struct bytes text;
    struct stat status;
    uint64_t pid = 0;

    /* Reading cgroup.procs of a threaded cgroup gives EOPNOTSUPP. Its processes are listed by an ancestor. */
    if (!file_read(arena, AT_FDCWD, path_resolve(arena, path, "cgroup.procs"), 64 << 20, &text, err))
        return is_gone(err) || err->code == EOPNOTSUPP;
    for (const char *line; (line = strsep(&text.data, "\n"));)
        if (number_parse_u64(line, &pid) && pid > 0)
            LIST_PUSH(arena, *members, (pid_t)pid);
    if (stat(path, &status) == 0 && status.st_nlink > 2 &&
        !directory_list(arena, AT_FDCWD, path, LIST_DIRECTORIES, &children, err))
        return is_gone(err);
    FOR_EACH (child, children)
        if (!add_members(arena, path_resolve(arena, path, *child), members, err))
            return false;
    return true;
}

/* All the hierarchies have the same members, so the first is read. If its directory has been replaced, the
 * processes in it belong to someone else, and none is returned. */
bool cgroup_members(struct arena *arena, const struct cgroup *cgroup, pid_list *members, struct error *err)
{
    *members = (pid_list){0};
    errno = 0;
    if (cgroup_is_still_ours(cgroup))
        return add_members(arena, cgroup->directories.items[0].path, members, err);
    return !errno_is_trouble(errno) || fail_errno(err, "stat %s", cgroup->directories.items[0].path);
}

/* Opens the pidfds, and then lists the cgroup again. A pid could have been reused in between, so only those
 * that are still listed are signalled. */
static bool signal_some(const struct cgroup *cgroup, const pid_t *pids, size_t count, int signal,
                        struct error *err)
{
    OWNED_ARENA arena = {0};
    int pidfds[PIDFDS_AT_ONCE];
    pid_list still = {0};

    for (size_t i = 0; i < count; i++)
        pidfds[i] = pidfd_for(pids[i]);

    const bool listed = cgroup_members(&arena, cgroup, &still, err);
    for (size_t i = 0; i < count; i++) {
        FOR_EACH (member, still)
            if (*member == pids[i])
                pidfd_signal(pidfds[i], signal);
        fd_close(&pidfds[i]);
    }
    return listed;
}

static bool signal_members(const struct cgroup *cgroup, pid_list members, int signal, struct error *err)
{
    for (size_t done = 0; done < members.count; done += PIDFDS_AT_ONCE)
        if (!signal_some(cgroup, members.items + done, MIN(members.count - done, PIDFDS_AT_ONCE), signal,
                         err))
            return false;
    return true;
}

bool cgroup_signal(const struct cgroup *cgroup, int signal, struct error *err)
{
    OWNED_ARENA arena = {0};
    pid_list members;

    return cgroup_members(&arena, cgroup, &members, err) && signal_members(cgroup, members, signal, err);
}

/* On v1 a child cgroup that was frozen separately stays frozen when its parent thaws, so each is thawed. */
static void thaw_tree(const char *path)
{
    OWNED_ARENA arena = {0};
    string_list children = {0};
    struct error err;

    if (!file_set(AT_FDCWD, path_resolve(&arena, path, "freezer.state"), "THAWED", &err) ||
        !directory_list(&arena, AT_FDCWD, path, LIST_DIRECTORIES, &children, &err))
        log_debug("%s", err.message);
    FOR_EACH (child, children)
        thaw_tree(path_resolve(&arena, path, *child));
}

bool cgroup_kill(const struct cgroup *cgroup, struct error *err)
{
    struct backoff backoff = {.deadline_ms = clock_now_ms() + KILL_TIMEOUT_MS};
    const bool v2 = cgroup_is_v2(cgroup);
    size_t left = 0;

    do {
        OWNED_ARENA arena = {0};
        pid_list members;

        if (!cgroup_members(&arena, cgroup, &members, err))
            return false;
        left = members.count;
        if (left == 0)
            return true;

        /* A forking workload must not outrun the kill. On v2, cgroup.kill is atomic. On v1 the cgroup is
         * frozen while the signals are sent, and thawed afterwards, because the v1 freezer holds back even
         * SIGKILL. */
        struct error ignored;
        if (!cgroup_write(cgroup, v2 ? "cgroup.kill" : "freezer.state", &ignored, "%s", v2 ? "1" : "FROZEN"))
            log_debug("%s", ignored.message);

        const bool signalled = signal_members(cgroup, members, SIGKILL, err);
        if (!v2 && cgroup_directory_of(cgroup, "freezer"))
            thaw_tree(cgroup_directory_of(cgroup, "freezer")->path);
        if (!signalled)
            return false;
    } while (backoff_wait(&backoff));
    return fail(err, "%zu processes in cgroup %s would not die", left, cgroup->directories.items[0].path);
}
