/* The rules of `enforce`, a row for each: a bundle that meets the rule, and what the rule then says. */
#include "tests/unit/unit.h"

#include <sys/stat.h>

#define OWN_NAMESPACES "{'type': 'ipc'}, {'type': 'uts'}"
#define MOUNT(members) "'mounts': [{" members "}]"
#define BIND(source) MOUNT("'destination': '/d', 'source': '" source "', 'options': ['rbind']")
#define GVISOR "'backend': 'gvisor'"
#define MICROVM "'backend': 'microvm'"

/* All but `said` may be left out. The texts are members to add to an ordinary bundle or profile. */
struct row {
    const char *said;
    const char *profile, *process, *top, *linux_members;
    const char *pid, *network, *mount, *more_namespaces; /* a path to join, or for the last an entry */
    void (*adjust)(struct facts *facts);
};

static const char *after_comma(const char *members)
{
    return members ? arena_format(&arena, ", %s", members) : "";
}

static const char *namespace_entry(const char *type, const char *path)
{
    return arena_format(&arena, "{'type': '%s', 'path': '%s'}", type, path ? path : "");
}

static struct config config_of(const struct row *row)
{
    struct config config;
    const char *text = arena_format(
        &arena,
        "{'ociVersion': '1.3.0', 'root': {'path': 'r'}, 'process': {'args': ['a'], 'cwd': '/' %s} %s, "
        "'linux': {'namespaces': [" OWN_NAMESPACES ", %s, %s, %s %s] %s}}",
        after_comma(row->process), after_comma(row->top), namespace_entry("pid", row->pid),
        namespace_entry("network", row->network), namespace_entry("mount", row->mount),
        after_comma(row->more_namespaces), after_comma(row->linux_members));

    if (!config_parse(&arena, "config.json", json_from(text), &config, &err))
        fail_msg("%s: %s", row->said, err.message);
    return config;
}

static bool admit(const struct row *row, struct verdict *verdict)
{
    struct config config = config_of(row);
    struct facts facts = plain_facts(&config);
    const struct plan asked = plan_from_config(&config);
    const struct profile *profile =
        profile_from(arena_format(&arena, "{'p': {%s}}", row->profile ? row->profile : ""), "p");

    if (!profile)
        fail_msg("%s: %s", row->said, err.message);
    if (row->adjust)
        row->adjust(&facts);
    return enforce(&arena, AT_CREATE, &asked, profile, &facts, verdict, &err);
}

static const char *decisions_of(const struct verdict *verdict)
{
    string_list lines = {0};

    FOR_EACH (decision, verdict->decisions)
        LIST_PUSH(&arena, lines,
                  arena_format(&arena, "%s %s (%s) %s", decision->action, decision->subject, decision->key,
                               decision->detail ? decision->detail : ""));
    return strings_join(&arena, lines, "\n");
}

#define FACT(name, ...)                   \
    static void name(struct facts *facts) \
    {                                     \
        __VA_ARGS__;                      \
    }

FACT(with_preserved_fds, facts->request.preserved_fds = 1)
FACT(with_listen_fds, facts->request.listen_fds = 1)
FACT(with_no_pivot, facts->request.no_pivot = true)
FACT(with_callers_keyring, facts->request.no_new_keyring = true)
FACT(with_notify_socket, facts->request.notify_socket = "/n")
FACT(as_rootless, facts->rootless = true)
FACT(on_hosts_network, facts->namespaces[NS_NETWORK] = USED_BY_HOST)
FACT(on_strangers_network, facts->namespaces[NS_NETWORK] = USED_BY_STRANGER)
FACT(on_peers_network, facts->namespaces[NS_NETWORK] = USED_BY_PEERS)
FACT(in_occupied_cgroup, facts->cgroup_occupied = true)
FACT(in_anothers_cgroup, facts->cgroup_within_another = true)
FACT(on_hosts_root, facts->rootfs_is_host_root = true)
FACT(with_keys_in_root, LIST_PUSH(&arena, facts->root.entries, ".ssh"))
FACT(of_a_fifo, facts->sources.items[0].self.type = S_IFIFO)
FACT(of_a_device, facts->sources.items[0].self.type = S_IFBLK)
FACT(of_a_procfs, facts->sources.items[0].self.fs_type = "proc")
FACT(with_env_file, LIST_PUSH(&arena, facts->sources.items[0].findings.files,
                              (struct secret_finding){.path = ".env", .rule = MASK_POLICY_NAME}))
FACT(with_secret_beneath, struct host_object beneath = {0};
     LIST_PUSH(&arena, beneath.names, "/s/kubernetes.io~secret/a");
     LIST_PUSH(&arena, facts->sources.items[0].submounts, beneath))
FACT(of_an_unbounded_tmpfs, facts->sources.items[0].self.fs_type = "tmpfs";
     facts->sources.items[0].self.mount_root = true)

static const struct row refusals[] = {
    {.said = "--preserve-fds", .adjust = with_preserved_fds},
    {.said = "LISTEN_FDS", .adjust = with_listen_fds},
    {.said = "--no-pivot", .adjust = with_no_pivot},
    {.said = "--no-new-keyring", .adjust = with_callers_keyring},
    {.said = "process.novelty is a field that runcage does not know", .process = "'novelty': 1"},
    {.said = "linux.netDevices cannot be made safe", .linux_members = "'netDevices': {'eth0': {}}"},
    {.said = "needs a profile that enforces", .profile = GVISOR ", 'enforce': false"},

    {.said = "io.runcage.limits.pids: expected", .top = "'annotations': {'io.runcage.limits.pids': 'many'}"},
    {.said = "asks for 129, above the profile's 128",
     .top = "'annotations': {'io.runcage.limits.pids': '129'}"},
    {.said = "io.runcage.profile is neither", .top = "'annotations': {'io.runcage.profile': 'trusted'}"},

    {.said = "network namespace /n is the host's", .network = "/n", .adjust = on_hosts_network},
    {.said = "network namespace /proc/1/ns/net is the host's", .network = "/proc/1/ns/net"},
    {.said = "is in use by something that is not", .network = "/n", .adjust = on_strangers_network},
    {.said = "the mark of a hostNetwork pod",
     .network = "/proc/7/ns/net",
     .process = "'env': ['HOSTNAME=node']",
     .top = "'annotations': {'io.kubernetes.cri.sandbox-name': 'pod'}"},
    {.said = "cannot be given this container's own root", .mount = "/m"},
    {.said = "sysctl net.ipv4.ip_forward could undo",
     .linux_members = "'sysctl': {'net.ipv4.ip_forward': '1'}"},
    {.said = "only the host's root can hand out", .profile = "'identity': 'unique'", .adjust = as_rootless},
    {.said = "the bundle brings a user namespace",
     .profile = "'identity': 'unique'",
     .more_namespaces = "{'type': 'user', 'path': '/u'}"},
    {.said = "unique identity cannot join a pid namespace", .profile = "'identity': 'unique'", .pid = "/p"},

    {.said = "the container is privileged",
     .top = "'annotations': {'io.podman.annotations.privileged': 'TRUE'}"},
    {.said = "allows every device", .linux_members = "'resources': {'devices': [{'allow': true}]}"},
    {.said = "adds the device /dev/null",
     .linux_members = "'devices': [{'path': '/dev/null', 'type': 'b', 'major': 8}]"},

    {.said = "ioPriority asks for realtime", .process = "'ioPriority': {'class': 'IOPRIO_CLASS_RT'}"},
    {.said = "scheduler asks for realtime", .process = "'scheduler': {'policy': 'SCHED_FIFO'}"},
    {.said = "scheduler has a flag",
     .process = "'scheduler': {'policy': 'SCHED_OTHER', 'flags': ['SCHED_FLAG_RECLAIM']}"},
    {.said = "a negative nice value", .process = "'scheduler': {'policy': 'SCHED_BATCH', 'nice': -1}"},
    {.said = "RLIMIT_RTPRIO allows realtime",
     .process = "'rlimits': [{'type': 'RLIMIT_RTPRIO', 'hard': 1, 'soft': 0}]"},
    {.said = "hands system calls to a listener",
     .linux_members = "'seccomp': {'defaultAction': 'SCMP_ACT_NOTIFY'}"},

    {.said = "root / has shared propagation", .linux_members = "'rootfsPropagation': 'shared'"},
    {.said = "would change the flags of another",
     .top = MOUNT("'destination': '/d', 'options': ['remount']")},
    {.said = "would replace the root", .top = MOUNT("'destination': '/d/..', 'type': 'tmpfs'")},
    {.said = "is of type overlay", .top = MOUNT("'destination': '/d', 'type': 'overlay'")},
    {.said = "belongs at /proc alone", .top = MOUNT("'destination': '/d', 'type': 'proc'")},
    {.said = "is a writable sysfs", .top = MOUNT("'destination': '/sys', 'type': 'sysfs'")},
    {.said = "has the option huge=always",
     .top = MOUNT("'destination': '/d', 'type': 'tmpfs', 'options': ['huge=always']")},
    {.said = "maps user IDs",
     .top = MOUNT("'destination': '/d', 'source': '/s', 'options': ['bind', 'idmap']")},
    {.said = "/s is a FIFO", .top = BIND("/s"), .adjust = of_a_fifo},
    {.said = "/s is a device", .top = BIND("/s"), .adjust = of_a_device},
    {.said = "part of the host's proc file system", .top = BIND("/s"), .adjust = of_a_procfs},
    {.said = "brings along /s/kubernetes.io~secret/a", .top = BIND("/s"), .adjust = with_secret_beneath},
    {.said = "would hide the artifacts",
     .profile = "'artifacts': {'dir': '/a'}",
     .top = MOUNT("'destination': '/output', 'type': 'tmpfs'")},
    {.said = "is the host's /", .adjust = on_hosts_root},
    {.said = "holds the credential store .ssh", .adjust = with_keys_in_root},

    {.said = "the cgroup /c is occupied",
     .linux_members = "'cgroupsPath': '/c'",
     .adjust = in_occupied_cgroup},
    {.said = "lies within another container's",
     .linux_members = "'cgroupsPath': '/c'",
     .adjust = in_anothers_cgroup},

    {.said = "none can join a pid namespace", .profile = GVISOR, .pid = "/p"},
    {.said = "opens none of the host's",
     .profile = GVISOR ", 'mounts': {'allow': ['/s']}",
     .top = BIND("/s"),
     .adjust = of_a_fifo},
    {.said = "has no time namespace",
     .profile = GVISOR,
     .more_namespaces = "{'type': 'time'}",
     .linux_members = "'timeOffsets': {'boottime': {'secs': 1}}"},
    {.said = "has no linux.personality",
     .profile = GVISOR,
     .linux_members = "'personality': {'domain': 'LINUX32'}"},
    {.said = "no pods and no shared namespaces",
     .profile = MICROVM,
     .network = "/n",
     .adjust = on_peers_network},
    {.said = "a microVM has a fixed size", .profile = MICROVM ", 'limits': {'memory': 'none'}"},
};

#define TRUSTED "'enforce': false"
#define NOTIFY(call)                                                                \
    "'seccomp': {'defaultAction': 'SCMP_ACT_ALLOW', 'syscalls': [{'names': ['" call \
    "'], 'action': 'SCMP_ACT_NOTIFY'}]}"

static const struct row unrunnable[] = {
    {.said = "linux.intelRdt is not supported", .profile = TRUSTED, .linux_members = "'intelRdt': {}"},
    {.said = "cannot be used as default action",
     .profile = TRUSTED,
     .linux_members = "'seccomp': {'defaultAction': 'SCMP_ACT_NOTIFY'}"},
    {.said = "cannot be used for the write syscall", .profile = TRUSTED, .linux_members = NOTIFY("write")},
    {.said = "needs a listenerPath", .profile = TRUSTED, .linux_members = NOTIFY("mkdir")},
    {.said = "only a tmpfs can have",
     .profile = TRUSTED,
     .top = MOUNT("'destination': '/d', 'type': 'proc', 'options': ['tmpcopyup']")},
    {.said = "needs mappings of its own",
     .profile = TRUSTED,
     .top = MOUNT("'destination': '/d', 'source': '/s', 'options': ['bind', 'idmap']")},
    {.said = "is not in a separate kernel namespace",
     .profile = TRUSTED,
     .linux_members = "'sysctl': {'vm.swappiness': '1'}"},
    {.said = "not allowed in the host's network namespace",
     .profile = TRUSTED,
     .network = "/n",
     .adjust = on_hosts_network,
     .linux_members = "'sysctl': {'net.core.somaxconn': '1'}"},
    {.said = "cgroup is not empty: /c",
     .profile = TRUSTED,
     .linux_members = "'cgroupsPath': '/c'",
     .adjust = in_occupied_cgroup},
};

static const struct row adjustments[] = {
    {.said = "dropped NOTIFY_SOCKET", .adjust = with_notify_socket},
    {.said = "dropped field process.Env (enforce) wrong letter case", .process = "'Env': ['A=1']"},
    {.said = "replaced program (limits.wallTime)",
     .top = "'annotations': {'io.kubernetes.cri.container-type': 'sandbox'}"},
    {.said = "dropped env (hidden) (env.allow)", .process = "'env': ['AKIA0000000000000000=1']"},
    {.said = "overlaid root", .profile = "'root': 'overlay'"},
    {.said = "set root / (enforce) to private", .linux_members = "'rootfsPropagation': 'rslave'"},
    {.said = "removed mount /run/secrets/a",
     .top = MOUNT("'destination': '/run/secrets/a', 'source': '/s', 'type': 'bind'")},
    {.said = "masked path /d/.env", .top = BIND("/s"), .adjust = with_env_file},
    {.said = "it stays writable", .profile = "'mounts': {'writable': ['/s']}", .top = BIND("/s")},
    {.said = "replaced mount /dev/shm (limits.scratch)",
     .adjust = of_an_unbounded_tmpfs,
     .top = MOUNT("'destination': '/dev/shm', 'source': '/e/userdata/shm', 'type': 'bind'")},
    {.said = "to 128 terminals",
     .top = MOUNT("'destination': '/dev/pts', 'type': 'devpts', 'options': ['max=129']")},
    {.said = "dropped CPU burst", .linux_members = "'resources': {'cpu': {'burst': 1}}"},
    {.said = "dropped disableOOMKiller",
     .linux_members = "'resources': {'memory': {'disableOOMKiller': true}}"},
    {.said = "clamped memory reservation", .linux_members = "'resources': {'memory': {'reservation': -1}}"},

    {.said = "removed mount /sys/a (backend)",
     .profile = GVISOR,
     .top = MOUNT("'destination': '/sys/a', 'type': 'tmpfs'")},
    {.said = "dropped sysctl kernel.sem (backend)",
     .profile = GVISOR,
     .linux_members = "'sysctl': {'kernel.sem': '1'}"},
    {.said = "dropped security label", .profile = GVISOR, .process = "'apparmorProfile': 'a'"},
    {.said = "dropped ambient capabilities",
     .profile = GVISOR ", 'capabilities': ['KILL']",
     .process = "'capabilities': {'ambient': ['CAP_KILL']}"},
    {.said = "which other containers share", .profile = GVISOR, .network = "/n", .adjust = on_peers_network},
    {.said = "for what the profile allows", .profile = GVISOR ", 'network': {'listen': [80]}"},
    {.said = "set microVM accelerator kvm", .profile = MICROVM},
    {.said = "emulation, which is no security boundary", .profile = MICROVM ", 'microvm': {'accel': 'tcg'}"},
    {.said = "set microVM network user", .profile = MICROVM ", 'network': {'listen': [80]}"},
};

static void assert_all_fail(const struct row *rows, size_t count, bool by_profile)
{
    struct verdict verdict;

    for (const struct row *row = rows; row < rows + count; row++) {
        if (admit(row, &verdict))
            fail_msg("admitted, and did not say: %s", row->said);
        assert_says(err.message, row->said);
        assert_int_equal(verdict.refusal.reason != NULL, by_profile);
    }
}

TEST(what_cannot_be_made_safe_is_refused_by_name)
{
    assert_all_fail(refusals, COUNT_OF(refusals), true);
}

TEST(what_no_profile_could_run_is_an_error_and_no_refusal)
{
    assert_all_fail(unrunnable, COUNT_OF(unrunnable), false);
}

TEST(each_adjustment_is_stated_where_it_is_due_and_not_otherwise)
{
    struct verdict ordinary, verdict;

    assert_true(admit(&(struct row){0}, &ordinary));
    FOR_EACH_IN_ARRAY (row, adjustments) {
        if (!admit(row, &verdict))
            fail_msg("%s: %s", row->said, err.message);
        assert_says(decisions_of(&verdict), row->said);
        assert_null(strstr(decisions_of(&ordinary), row->said));
    }
}

TEST(what_goes_into_a_receipt_is_bounded)
{
    string_list variables = {0};
    struct verdict verdict;

    for (int i = 0; i < 20001; i++)
        LIST_PUSH(&arena, variables, arena_format(&arena, "'V%d=text'", i));
    assert_false(admit(
        &(struct row){.process = arena_format(&arena, "'env': [%s]", strings_join(&arena, variables, ","))},
        &verdict));
    assert_says(err.message, "more than 20000 changes");
    for (int length = 256; length <= 257; length++)
        assert_int_equal(
            admit(&(struct row){.top = arena_format(&arena, "'annotations': {'io.runcage.principal': '%*s'}",
                                                    length, "")},
                  &verdict),
            length == 256);
}

/* `change` is laid over the limits of a container whose bundle had `at_first`. */
static bool may_update(const char *profile_members, const char *at_first, const char *change)
{
    const struct profile *profile = profile_from(arena_format(&arena, "{'p': {%s}}", profile_members), "p");
    const struct row row = {.profile = profile_members,
                            .linux_members = arena_format(&arena, "'resources': %s", at_first)};
    struct verdict created, updated;
    struct resources update;
    unsupported_list unsupported;

    assert_true(admit(&row, &created));
    assert_true(config_part_parse(&arena, "update", json_from(change), &resources_schema, &update,
                                  &unsupported, &err));
    resources_merge(&created.plan.sandbox.config.resources, &update);
    return enforce(&arena, AT_UPDATE, &created.plan, profile, &(struct facts){0}, &updated, &err);
}

TEST(an_update_cannot_raise_what_a_guests_kernel_fixed_at_its_start)
{
    assert_true(may_update("", "{'pids': {'limit': 9}}", "{'pids': {'limit': 10}}"));
    assert_true(may_update(GVISOR, "{'pids': {'limit': 9}}", "{'pids': {'limit': 8}}"));
    assert_false(may_update(GVISOR, "{'pids': {'limit': 9}}", "{'pids': {'limit': 10}}"));
    assert_says(err.message, "cannot raise the pids limit");
    assert_true(may_update(MICROVM, "{'memory': {'limit': 9000000}}", "{'memory': {'limit': 8000000}}"));
    assert_false(may_update(MICROVM, "{'memory': {'limit': 9000000}}", "{'memory': {'limit': 9000001}}"));
    assert_says(err.message, "cannot grow past");
}

TEST(an_exec_needs_a_container_that_has_started_and_is_no_pause_container)
{
    const struct profile *profile = profile_from("{}", "default");
    struct verdict created, later;

    assert_true(admit(&(struct row){0}, &created));
    assert_true(
        enforce(&arena, AT_EXEC, &created.plan, profile, &(struct facts){.started = true}, &later, &err));
    assert_false(enforce(&arena, AT_EXEC, &created.plan, profile, &(struct facts){0}, &later, &err));
    assert_says(err.message, "would run off the clock");
    created.plan.sandbox.idle = true;
    assert_false(
        enforce(&arena, AT_EXEC, &created.plan, profile, &(struct facts){.started = true}, &later, &err));
    assert_says(err.message, "takes no exec");
}

TEST(a_host_name_needs_a_namespace_to_be_set_in)
{
    struct config config = config_of(&(struct row){.top = "'hostname': 'h'"});
    const struct facts facts = plain_facts(&config);
    struct plan asked = plan_from_config(&config);
    struct verdict verdict;

    assert_true(enforce(&arena, AT_CREATE, &asked, profile_from("{}", "trusted"), &facts, &verdict, &err));
    asked.sandbox.config.namespaces.count = 0;
    assert_false(enforce(&arena, AT_CREATE, &asked, profile_from("{}", "trusted"), &facts, &verdict, &err));
    assert_says(err.message, "without a private UTS namespace");
}

SUITE(rules, CASE(an_exec_needs_a_container_that_has_started_and_is_no_pause_container),
      CASE(a_host_name_needs_a_namespace_to_be_set_in), CASE(what_cannot_be_made_safe_is_refused_by_name),
      CASE(what_no_profile_could_run_is_an_error_and_no_refusal),
      CASE(each_adjustment_is_stated_where_it_is_due_and_not_otherwise),
      CASE(what_goes_into_a_receipt_is_bounded),
      CASE(an_update_cannot_raise_what_a_guests_kernel_fixed_at_its_start));
