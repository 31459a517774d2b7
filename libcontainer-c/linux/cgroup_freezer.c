/* Freezes and thaws a cgroup. */
#include "libcontainer-c/linux/cgroup_files.h"

#include "base/clock.h"
#include "base/text.h"

enum { FREEZE_TIMEOUT_MS = 10000 };

bool cgroup_is_frozen(const struct cgroup *cgroup)
{
    OWNED_ARENA arena = {0};
    uint64_t frozen = 0;
    struct bytes state;
    struct error err;

    if (cgroup_is_v2(cgroup))
        return cgroup_read_number(cgroup, "cgroup.events", "frozen", &frozen, &err) && frozen;
    return cgroup_read(&arena, cgroup, "freezer.state", &state, &err) && text_equal(state.data, "FROZEN\n");
}

/* A hybrid host has both a v1 and a v2 freezer, and either would stop the process. */
bool cgroup_check_thawed(const struct cgroup *cgroup, struct error *err)
{
    bool frozen = cgroup_is_frozen(cgroup);

    FOR_EACH (directory, cgroup->directories)
        if (!cgroup_is_v2(cgroup) && !*directory->controllers)
            frozen |= cgroup_is_frozen(&(struct cgroup){.directories = {directory, 1, 0}});
    return !frozen || fail(err, "container's cgroup unexpectedly frozen");
}

bool cgroup_request_freeze(const struct cgroup *cgroup, bool frozen, struct error *err)
{
    if (cgroup_is_v2(cgroup))
        return cgroup_write(cgroup, "cgroup.freeze", err, "%d", frozen);
    return cgroup_write(cgroup, "freezer.state", err, "%s", frozen ? "FROZEN" : "THAWED");
}

bool cgroup_freeze(const struct cgroup *cgroup, bool frozen, struct error *err)
{
    struct backoff backoff = {.deadline_ms = clock_now_ms() + FREEZE_TIMEOUT_MS};

    /* The request is repeated on each try, because the v1 freezer can miss a process that is being forked. */
    do {
        if (!cgroup_request_freeze(cgroup, frozen, err))
            return false;
        if (cgroup_is_frozen(cgroup) == frozen)
            return true;
    } while (backoff_wait(&backoff));
    return cgroup_request_freeze(cgroup, false, err) &&
           fail(err, "the container would not %s", frozen ? "freeze" : "thaw");
}
