/* Finds out who is already in the namespaces that a bundle wants to join: the host, containers with the same
 * profile (peers), or other processes (strangers). */
#include "libcontainer-c/admission/gather.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/state/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct census {
    struct admission *admission;
    struct arena *arena;
    bool taken;
    string_list processes;
    LIST(struct stat) peers;   /* the pid namespaces of the containers with our profile */
    LIST(int64_t) supervisors; /* the peers' gateway supervisors, each of which leads a session */
};

static bool is_peer(const struct census *census, const struct record *record)
{
    const struct profile *profile = census->admission->profile;
    const char *ours = profile_network_policy(census->arena, profile);

    /* The profile's name is not enough, because the policy may have changed since that container started, or
     * `once --allow` may have widened its network rules. */
    return record->provenance.enforced && text_equal(record->provenance.profile, profile->name) &&
           record->provenance.backend == profile->backend &&
           (ours ? text_equal(ours, record->network_policy) : !record->network_policy);
}

static void count_container(struct census *census, const char *id)
{
    OWNED_ARENA arena = {0};
    OWNED_CONTAINER container = CONTAINER(&arena, census->admission->root, id);
    const struct record *record = &container.record;
    struct stat pid_namespace;
    struct error unreadable;

    if (!store_open(&container, &unreadable) || !is_peer(census, record))
        return;
    if (record->supervisor.process.pid != 0 && process_exists(record->supervisor.process)) {
        struct admission *admission = census->admission;
        struct stat joined;

        LIST_PUSH(census->arena, census->supervisors, record->supervisor.process.pid);
        if (fstat(admission->handles.namespaces[NS_NETWORK], &joined) == 0 &&
            joined.st_ino == record->supervisor.namespace)
            LIST_PUSH(admission->arena, admission->supervisors_members, arena_strdup(admission->arena, id));
    }
    if (namespace_of(arena_format(&arena, "%" PRId64, record->init.pid), NS_PID, &pid_namespace) &&
        process_exists(record->init))
        LIST_PUSH(census->arena, census->peers, pid_namespace);
}

static bool take_census(struct census *census, struct error *err)
{
    struct admission *admission = census->admission;
    string_list ids = {0};

    if (geteuid() != 0 && admission->purpose == TO_EXPLAIN)
        return fail(err, "only root can see other users' processes");
    if (census->taken)
        return true;
    if (admission->purpose == TO_CREATE) {
        admission->namespaces_lock = store_lock_namespaces(admission->root, err);
        if (admission->namespaces_lock < 0)
            return false;
    }
    if (!store_list(census->arena, admission->root, &ids, err) ||
        !directory_list(census->arena, AT_FDCWD, "/proc", LIST_DIRECTORIES, &census->processes, err))
        return false;
    FOR_EACH (id, ids)
        count_container(census, *id);
    census->taken = true;
    return true;
}

/* The parent namespaces are checked too, because runsc makes pid namespaces beneath its container's. */
static bool is_within_peer(const struct census *census, int namespace)
{
    struct stat identity;

    if (fstat(namespace, &identity) < 0)
        return false;
    FOR_EACH (peer, census->peers)
        if (same_file(peer, &identity))
            return true;

    OWNED_FD parent = ioctl(namespace, NS_GET_PARENT);
    return parent >= 0 && is_within_peer(census, parent);
}

/* No enforced container can leave its pid namespace, so that namespace tells which container a process
 * belongs to. A peer's supervisor and gateway are known by their session. A process that has just exited is
 * no stranger. */
static bool is_stranger(const struct census *census, const char *process, pid_t pid)
{
    OWNED_FD namespace = open(arena_format(census->arena, "/proc/%s/ns/pid", process), O_RDONLY | O_CLOEXEC);

    if (namespace < 0)
        return errno_is_trouble(errno);
    if (is_within_peer(census, namespace))
        return false;

    const pid_t session = getsid(pid);
    FOR_EACH (supervisor, census->supervisors)
        if (*supervisor == session)
            return false;
    return session >= 0 || errno != ESRCH;
}

/* Whether the process is in the namespace. If that cannot be found out the answer is yes, which can only lead
 * to a refusal. */
static bool is_in(const char *process, enum namespace_type type, const struct stat *identity)
{
    struct stat theirs;

    return namespace_of(process, type, &theirs) ? same_file(&theirs, identity) : errno_is_trouble(errno);
}

static bool find_user(struct census *census, int fd, enum namespace_type type, enum namespace_user *user,
                      struct error *err)
{
    struct stat identity;
    uint64_t pid = 0;

    if (fstat(fd, &identity) < 0)
        return fail_errno(err, "stat a namespace");
    if (is_in("self", type, &identity) || is_in("1", type, &identity)) {
        *user = USED_BY_HOST;
        return true;
    }
    /* Without enforcement no rule depends on who else is in the namespace, so the costly census is skipped.
     */
    if (!census->admission->profile->enforce)
        return true;
    if (!take_census(census, err))
        return false;
    *user = USED_BY_NOBODY;
    FOR_EACH (process, census->processes)
        if (*user != USED_BY_STRANGER && number_parse_u64(*process, &pid) && is_in(*process, type, &identity))
            *user = is_stranger(census, *process, (pid_t)pid) ? USED_BY_STRANGER : USED_BY_PEERS;
    return true;
}

static void note_unknown_user(struct admission *admission, enum namespace_type type, const struct error *err)
{
    note_unexamined(
        admission, &admission->handles.namespaces[type],
        arena_format(admission->arena, "who uses the %s namespace", name_of(namespace_names, (int)type)),
        err);
}

/* All the namespaces are opened before any is examined, because the census of containers is taken only once,
 * and needs the network namespace to be open. */
void gather_namespaces(struct admission *admission)
{
    OWNED_ARENA arena = {0};
    struct census census = {.admission = admission, .arena = &arena};

    FOR_EACH (entry, admission->config.namespaces) {
        int *handle = &admission->handles.namespaces[entry->type];
        struct error err;

        if (entry->path && (*handle = namespace_open(entry->path, entry->type, &err)) < 0)
            note_unknown_user(admission, entry->type, &err);
    }
    FOR_EACH (entry, admission->config.namespaces) {
        const int handle = admission->handles.namespaces[entry->type];
        struct error err;

        if (handle >= 0 &&
            !find_user(&census, handle, entry->type, &admission->facts.namespaces[entry->type], &err))
            note_unknown_user(admission, entry->type, &err);
    }
}
