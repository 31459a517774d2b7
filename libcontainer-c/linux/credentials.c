/* Sets rlimits, IDs and capabilities. */
#include "libcontainer-c/linux/credentials.h"

#include <errno.h>
#include <grp.h>
#include <linux/keyctl.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool set_rlimit(int resource, uint64_t soft, uint64_t hard, struct error *err)
{
    return setrlimit((__rlimit_resource_t)resource, &(struct rlimit){soft, hard}) == 0 ||
           fail_errno(err, "set %s", name_of(rlimit_names, resource));
}

bool rlimits_make_room(const struct process_config *process, struct error *err)
{
    FOR_EACH (limit, process->rlimits) {
        struct rlimit now;

        if (getrlimit((__rlimit_resource_t)limit->resource, &now) < 0)
            return fail_errno(err, "read %s", name_of(rlimit_names, limit->resource));
        if (limit->hard > now.rlim_max && !set_rlimit(limit->resource, now.rlim_cur, limit->hard, err))
            return false;
    }
    return true;
}

/* Stops at the first capability that the kernel does not know. The loop does not rely on cap_max_bits alone,
 * because libcap guesses that number if a system call failed while the library was loading. */
bool credentials_limit_bounding_set(uint64_t kept, struct error *err)
{
    for (cap_value_t number = 0; number < 64; number++)
        if (!(kept & CAPABILITY(number)) && prctl(PR_CAPBSET_DROP, number, 0, 0, 0) < 0)
            return (errno == EINVAL && number >= cap_max_bits()) ||
                   fail_errno(err, "drop capability %d from the bounding set", number);
    return true;
}

/* Changing IDs resets the dumpable flag, so it is cleared again. Otherwise the workload could ptrace this
 * process, or open its descriptors through /proc. */
static bool set_ids(uid_t uid, gid_t gid, struct error *err)
{
    if (setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
        return fail_errno(err, "become user %u and group %u", uid, gid);
    return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 || fail_errno(err, "become non-dumpable");
}

static bool wants_other_groups(const struct user *user)
{
    FOR_EACH (gid, user->additional_gids)
        if (*gid != user->gid)
            return true;
    return false;
}

static bool set_user(const struct user *user, struct error *err)
{
    /* The process holds CAP_SETGID, so EPERM means a user namespace that forbids setgroups. That is harmless
     * if no other groups were asked for. */
    if (setgroups(user->additional_gids.count, user->additional_gids.items) < 0 &&
        (errno != EPERM || wants_other_groups(user)))
        return fail_errno(err, "set additional groups");
    if (prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) < 0)
        return fail_errno(err, "keep capabilities");
    return set_ids(user->uid, user->gid, err) &&
           (prctl(PR_SET_KEEPCAPS, 0, 0, 0, 0) == 0 || fail_errno(err, "stop keeping capabilities"));
}

static void free_capabilities(cap_t *capabilities)
{
    cap_free(*capabilities);
}

static bool fill(cap_t capabilities, cap_flag_t flag, uint64_t set)
{
    for (cap_value_t number = 0; number < cap_max_bits(); number++)
        if ((set & CAPABILITY(number)) && cap_set_flag(capabilities, flag, 1, &number, CAP_SET) < 0)
            return false;
    return true;
}

static bool set_capabilities(const struct capabilities *wanted, struct error *err)
{
    CLEANUP(free_capabilities) cap_t sets = cap_init();

    /* The kernel refuses an ambient capability unless it is also permitted and inheritable. */
    const uint64_t ambient = wanted->ambient & wanted->permitted & wanted->inheritable;

    if (!sets || !fill(sets, CAP_EFFECTIVE, wanted->effective) ||
        !fill(sets, CAP_PERMITTED, wanted->permitted) || !fill(sets, CAP_INHERITABLE, wanted->inheritable) ||
        cap_set_proc(sets) < 0)
        return fail_errno(err, "set capabilities");

    /* EINVAL comes from a kernel without ambient capabilities, such as gVisor's. */
    if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) < 0 && errno != EINVAL)
        return fail_errno(err, "clear the ambient capabilities");
    for (cap_value_t number = 0; number < cap_max_bits(); number++)
        if ((ambient & CAPABILITY(number)) && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0) < 0)
            return fail_errno(err, "raise ambient capability %d", number);
    return true;
}

bool credentials_assume(const struct process_config *process, struct error *err)
{
    if (process->no_new_privileges && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(err, "set noNewPrivileges");
    FOR_EACH (limit, process->rlimits)
        if (!set_rlimit(limit->resource, limit->soft, limit->hard, err))
            return false;
    return credentials_limit_bounding_set(process->capabilities.bounding, err) &&
           set_user(&process->user, err) && set_capabilities(&process->capabilities, err);
}

bool credentials_become_other(uint32_t id, struct error *err)
{
    CLEANUP(free_capabilities) cap_t held = cap_get_proc();

    return set_user(&(struct user){.uid = id, .gid = id}, err) &&
           ((held && cap_set_proc(held) == 0) || fail_errno(err, "keep capabilities"));
}

bool credentials_drop_capabilities(struct error *err)
{
    return (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 || fail_errno(err, "set noNewPrivileges")) &&
           set_capabilities(&(struct capabilities){0}, err);
}

bool credentials_become_root(struct error *err)
{
    return set_ids(0, 0, err) || fail_within(err, "the user namespace must map user and group 0");
}

bool keyring_leave_session(struct error *err)
{
    /* The new keyring has no name, because another container could join a named one. */
    return syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) >= 0 || errno == ENOSYS ||
           fail_errno(err, "create a session keyring");
}
