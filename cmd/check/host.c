/* Examines the host's kernel, cgroups, back ends and policy, and suggests a remedy for whatever is
 * lacking. */
#include "cmd/check/host.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/result.h"
#include "base/text.h"
#include "libcontainer-c/backend/gvisor/gvisor.h"
#include "libcontainer-c/egress/gateway_config.h"
#include "libcontainer-c/linux/cgroup_files.h"
#include "libcontainer-c/linux/landlock.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/seal.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

/* No directory can have this name, so a program's version is neither taken from a cache nor left in one. */
#define NO_CACHE "/dev/null/cache"

enum { OLDEST_MAJOR = 5, OLDEST_MINOR = 14 };

static const char *const controllers[] = {"cpu", "memory", "pids"};

static struct host_fact fine(const char *found)
{
    return (struct host_fact){.found = found};
}

static struct host_fact lack(const char *found, const char *remedy, bool needed)
{
    return (struct host_fact){.found = found, .remedy = remedy, .needed = needed};
}

static const char *message_of(const struct admission *rules, const struct error *err)
{
    return arena_strdup(rules->arena, err->message);
}

/* Returns the first line of a file in /proc or /sys, or NULL. */
static char *setting(struct arena *arena, const char *path)
{
    struct bytes text;
    struct error unread;

    return file_read(arena, AT_FDCWD, path, 4096, &text, &unread) ? strsep(&text.data, "\n") : NULL;
}

/* Runs an attempt in a child process, for what cannot be undone, such as entering a namespace. */
static bool try_in_child(bool (*attempt)(struct error *err), struct error *err)
{
    OWNED_FD results = -1;
    const pid_t child = result_fork(&results, err);

    if (child < 0)
        return false;
    if (child == 0)
        _exit(!result_send(results, attempt(err), err));

    const bool worked = result_receive(results, "the process that tried", err);
    (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return worked;
}

static uint64_t next_number(struct arena *arena, const char **text)
{
    const size_t digits = strspn(*text, "0123456789");
    uint64_t number = 0;
    const bool parsed = number_parse_u64(arena_strndup(arena, *text, digits), &number);

    *text += digits + ((*text)[digits] == '.');
    return parsed ? number : 0;
}

static struct host_fact examine_kernel(const struct admission *rules)
{
    struct utsname system = {0};
    const char *rest = uname(&system) == 0 ? system.release : "";
    const uint64_t major = next_number(rules->arena, &rest);
    const uint64_t minor = next_number(rules->arena, &rest);
    const char *found = arena_format(rules->arena, "Linux %s on %s", system.release, system.machine);

    if (major > OLDEST_MAJOR || (major == OLDEST_MAJOR && minor >= OLDEST_MINOR))
        return fine(found);
    return lack(found, arena_format(rules->arena, "boot Linux %d.%d or later", OLDEST_MAJOR, OLDEST_MINOR),
                true);
}

static const char *missing_from_v2(struct arena *arena, const char *directory)
{
    const char *listed = setting(arena, path_resolve(arena, directory, "cgroup.controllers"));
    const char *words = arena_format(arena, " %s ", listed ? listed : "");
    string_list missing = {0};

    FOR_EACH_IN_ARRAY (controller, controllers)
        if (!strstr(words, arena_format(arena, " %s ", *controller)))
            LIST_PUSH(arena, missing, *controller);
    return strings_join(arena, missing, ", ");
}

static const char *missing_from_v1(struct arena *arena, const struct cgroup *cgroup)
{
    string_list missing = {0};

    FOR_EACH_IN_ARRAY (controller, controllers)
        if (!cgroup_directory_of(cgroup, *controller))
            LIST_PUSH(arena, missing, *controller);
    return strings_join(arena, missing, ", ");
}

static struct host_fact examine_cgroups(const struct admission *rules)
{
    struct arena *arena = rules->arena;
    struct cgroup cgroup;
    struct error err;

    if (!cgroup_locate(arena, "runcage-check", &cgroup, &err))
        return lack(message_of(rules, &err), "mount -t cgroup2 cgroup2 " CGROUP_ROOT,
                    rules->profile->enforce);

    const bool v2 = cgroup_is_v2(&cgroup);
    const char *mode = v2 ? "v2" : cgroup_directory_of(&cgroup, "") ? "hybrid" : "v1";
    const char *missing = v2 ? missing_from_v2(arena, CGROUP_ROOT) : missing_from_v1(arena, &cgroup);
    if (!*missing)
        return fine(arena_format(arena, "%s, with the cpu, memory and pids controllers", mode));
    return lack(arena_format(arena, "%s, without %s", mode, missing),
                "mount each controller under " CGROUP_ROOT
                ", and take any cgroup_disable= off the kernel's command line",
                rules->profile->enforce);
}

static struct host_fact examine_users_delegation(const struct admission *rules, const struct cgroup *cgroup)
{
    struct arena *arena = rules->arena;
    const char *manager =
        arena_format(arena, CGROUP_ROOT "/user.slice/user-%u.slice/user@%u.service", geteuid(), geteuid());
    const char *own = path_parent(arena, cgroup->directories.items[0].path);
    const char *directory = rules->systemd_cgroup || access(own, W_OK) < 0 ? manager : own;
    const char *missing = missing_from_v2(arena, directory);

    if (!cgroup_is_v2(cgroup))
        return lack("only cgroup v2 can be delegated to a user",
                    "run as root, or boot with systemd.unified_cgroup_hierarchy=1", rules->profile->enforce);
    if (access(directory, W_OK) == 0 && !*missing)
        return fine(arena_format(arena, "%s is this user's", directory));
    return lack(*missing ? arena_format(arena, "not delegated to this user: %s", missing)
                         : "no cgroup is this user's",
                "put \"[Service]\" and \"Delegate=cpu memory pids\" in "
                "/etc/systemd/system/user@.service.d/delegate.conf, log in again, and use --systemd-cgroup",
                rules->profile->enforce);
}

static struct host_fact examine_delegation(const struct admission *rules)
{
    struct arena *arena = rules->arena;
    struct cgroup cgroup;
    struct error err;

    if (!cgroup_locate(arena, "runcage-check", &cgroup, &err))
        return lack("there are no cgroups", "mount them first", rules->profile->enforce);
    if (geteuid() != 0)
        return examine_users_delegation(rules, &cgroup);
    FOR_EACH (directory, cgroup.directories) {
        const char *parent = path_parent(arena, directory->path);

        if (access(parent, W_OK) < 0)
            return lack(arena_format(arena, "no cgroup can be made in %s", parent),
                        "mount the cgroups writable; in a container, give it a cgroup namespace of its own",
                        rules->profile->enforce);
    }
    return fine("root can make cgroups");
}

static bool enter_user_namespace(struct error *err)
{
    struct id_mapping user = {0, geteuid(), 1};
    struct id_mapping group = {0, getegid(), 1};
    OWNED_FD namespace =
        user_namespace_create((id_mapping_list){&user, 1, 0}, (id_mapping_list){&group, 1, 0}, err);

    return namespace >= 0 && namespace_join(namespace, NS_USER, err);
}

static bool enter_own_network(struct error *err)
{
    return (geteuid() == 0 || enter_user_namespace(err)) && namespace_make(NS_NETWORK, err);
}

/* The seal is given a rule, so that it needs every nftables module that a gateway needs. */
static bool seal_own_network(struct error *err)
{
    const struct network_settings network = {.allow = {(const char *[]){"check.test:443"}, 1, 0}};
    OWNED_FD namespace = enter_own_network(err) ? namespace_open("/proc/self/ns/net", NS_NETWORK, err) : -1;

    return namespace >= 0 && seal_apply(namespace, "check", &network, err);
}

static struct host_fact examine_nftables(const struct admission *rules)
{
    struct error err;

    if (!try_in_child(enter_own_network, &err))
        return lack(arena_format(rules->arena, "not tested: %s", err.message),
                    "run as root, with CAP_SYS_ADMIN", false);
    if (try_in_child(seal_own_network, &err))
        return fine("a new network namespace can be sealed");
    return lack(
        message_of(rules, &err),
        "modprobe nf_tables nft_ct nft_reject_inet nft_chain_nat nft_redir, or boot a kernel that has them",
        rules->profile->enforce);
}

static struct host_fact examine_user_namespaces(const struct admission *rules)
{
    struct arena *arena = rules->arena;
    const struct profile *profile = rules->profile;
    const bool needed =
        geteuid() != 0 || profile->identity == IDENTITY_UNIQUE || profile->backend == BACKEND_GVISOR;
    struct error err;

    if (text_equal(setting(arena, "/proc/sys/user/max_user_namespaces"), "0"))
        return lack("they are turned off, and \"once\" needs them", "sysctl user.max_user_namespaces=15000",
                    needed);
    if (!try_in_child(enter_user_namespace, &err))
        return lack(
            message_of(rules, &err),
            "allow them in what confines this process; on Debian, sysctl kernel.unprivileged_userns_clone=1",
            needed);
    if (!text_equal(setting(arena, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"), "1"))
        return fine("can be made, and AppArmor does not restrict them");
    return lack("AppArmor restricts them for all but root",
                "for rootless use, give runcage an AppArmor profile with \"userns,\", or sysctl "
                "kernel.apparmor_restrict_unprivileged_userns=0",
                false);
}

static struct host_fact examine_landlock(const struct admission *rules)
{
    const long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    const char *found = abi < 0 ? "not enabled" : arena_format(rules->arena, "ABI %ld", abi);

    if (landlock_can_shut_sockets())
        return fine(arena_format(rules->arena, "%s, which shuts sockets beneath a read-only bind", found));
    return lack(
        arena_format(rules->arena, "%s, so on the native back end a socket beneath a bind is open", found),
        "boot Linux 7.1 or later with landlock in lsm=, use another back end, or bind no folder that "
        "holds a socket",
        false);
}

static struct host_fact examine_runsc(const struct admission *rules)
{
    struct gvisor_settings settings = rules->profile->gvisor;
    const char *version = NULL;
    struct error err;

    if (runsc_examine(rules->arena, &settings, NO_CACHE, &version, &err))
        return fine(arena_format(rules->arena, "%s at %s", version, settings.path));
    return lack(message_of(rules, &err),
                "for gVisor, install the package runsc (on Debian 12 from backports), or a current release "
                "in /usr/local/bin",
                rules->profile->backend == BACKEND_GVISOR);
}

/* The microVM is examined only if the profile uses it, since what it needs depends on the profile's
 * settings. */
static struct host_fact examine_microvm(const struct admission *rules)
{
    struct sandbox_plan plan = {.microvm.settings = rules->profile->microvm};
    OWNED_ADMISSION opened = admission_begin(rules->arena, TO_EXPLAIN);
    const char *version = NULL;
    struct error err;

    if (rules->profile->backend != BACKEND_MICROVM)
        return fine(NULL);
    if (!microvm_backend.prepare(rules->arena, &plan, NO_CACHE, &opened.handles, &version, &err))
        return lack(message_of(rules, &err),
                    "as root on x86-64, install qemu-system-x86, make the guest's image, and enable KVM",
                    true);
    if (plan.microvm.settings.accel == ACCEL_TCG)
        return lack(arena_format(rules->arena, "%s: emulation is no security boundary", version),
                    "for untrusted code, enable KVM and set microvm.accel to \"kvm\"", false);
    return fine(version);
}

/* Checks that the path is writable and of this type, or else that it could be created. */
static bool check_writable(struct arena *arena, const char *path, mode_t type, struct error *err)
{
    const char *nearest = path;
    struct stat status;

    while (stat(nearest, &status) < 0) {
        if (errno != ENOENT)
            return fail_errno(err, "%s cannot be written", path);
        nearest = path_parent(arena, nearest);
    }
    if (nearest == path && (status.st_mode & S_IFMT) != type)
        return fail(err, "%s is not a %s", path, type == S_IFDIR ? "folder" : "regular file");
    return access(nearest, W_OK) == 0 || fail_errno(err, "%s cannot be written", path);
}

static struct host_fact examine_audit_log(const struct admission *rules)
{
    const struct audit_settings log = runtime_audit_settings(rules->arena, &rules->policy);
    struct error err;

    if (!check_writable(rules->arena, log.path, S_IFREG, &err))
        return lack(message_of(rules, &err), "make it writable, or set audit.path", true);
    if (!check_writable(rules->arena, log.head, S_IFREG, &err))
        return lack(message_of(rules, &err), "make it writable, or set audit.head", true);
    return fine(arena_format(rules->arena, "%s can be written", log.path));
}

/* The check's sandboxes get substitutes for the files that these keys name, and so cannot show that a real
 * one is missing. That is checked here, without opening any of them. */
static bool check_replaced_keys(struct arena *arena, const struct profile *profile, struct error *err)
{
    struct stat status;

    FOR_EACH (secret, profile->secrets) {
        if (access(secret->file, R_OK) < 0 || stat(secret->file, &status) < 0)
            return fail_errno(err, "secrets.%s: %s", secret->name, secret->file);
        if (status.st_size == 0 || status.st_size > MAX_SECRET_BYTES)
            return fail(err, "secrets.%s: %s is empty or too large", secret->name, secret->file);
    }
    if (profile->artifacts.dir && !check_writable(arena, profile->artifacts.dir, S_IFDIR, err))
        return fail_within(err, "artifacts.dir");
    if (profile->on_end && access(profile->on_end, X_OK) < 0)
        return fail_errno(err, "onEnd: %s", profile->on_end);
    return uplink_check(&profile->network, err);
}

static struct host_fact examine_policy(const struct admission *rules)
{
    struct error err;

    if (check_replaced_keys(rules->arena, rules->profile, &err))
        return fine(rules->policy.path ? rules->policy.path : "the built-in profiles");
    return lack(message_of(rules, &err), "supply what that key names, or change the key", true);
}

host_facts host_examine(const struct admission *rules)
{
    static const struct {
        const char *name;
        struct host_fact (*examine)(const struct admission *rules);
    } subjects[] = {
        {"kernel", examine_kernel},
        {"cgroups", examine_cgroups},
        {"delegation", examine_delegation},
        {"nftables", examine_nftables},
        {"user-namespaces", examine_user_namespaces},
        {"landlock", examine_landlock},
        {"runsc", examine_runsc},
        {"microvm", examine_microvm},
        {"audit-log", examine_audit_log},
        {"policy", examine_policy},
    };
    host_facts facts = {0};

    FOR_EACH_IN_ARRAY (subject, subjects) {
        struct host_fact fact = subject->examine(rules);

        fact.name = subject->name;
        if (fact.found)
            LIST_PUSH(rules->arena, facts, fact);
    }
    return facts;
}

bool host_is_fit(host_facts facts)
{
    FOR_EACH (fact, facts)
        if (fact->needed)
            return false;
    return true;
}
