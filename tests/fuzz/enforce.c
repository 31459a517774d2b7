/* `enforce`. The sections are a profile, a config, facts about the host, the process of an exec, and the
 * resources of an update. Whatever is admitted must be within the profile. */
#include "tests/fuzz/support/fuzz.h"

#include "base/path.h"
#include "spec/enforce.h"
#include "spec/policy.h"
#include "spec/saved_plan.h"

#include <fnmatch.h>
#include <regex.h>
#include <sys/stat.h>

MUTATE_AS_JSON

static const struct name file_types[] = {{"unexamined", 0},
                                         {"folder", S_IFDIR},
                                         {"file", S_IFREG},
                                         {"socket", S_IFSOCK},
                                         {"fifo", S_IFIFO},
                                         {"device", S_IFCHR},
                                         {0}};
static const struct name namespace_users[] = {{"unknown", USED_UNKNOWN},      {"nobody", USED_BY_NOBODY},
                                              {"host", USED_BY_HOST},         {"peers", USED_BY_PEERS},
                                              {"stranger", USED_BY_STRANGER}, {0}};

#define FACT(key, member, schema) MEMBER(struct host_object, key, member, schema, OPTIONAL)
static const struct schema object_schema = {
    OBJECT_OF(struct host_object, FACT("names", names, &schema_strings),
              FACT("type", type, ENUM_OF(file_types)), FACT("fs", fs_type, &schema_string),
              FACT("mountRoot", mount_root, &schema_bool), FACT("capacity", capacity, &schema_u64)),
};
#undef FACT

#define FACT(key, member, schema) MEMBER(struct source_facts, key, member, schema, OPTIONAL)
static const struct schema source_schema = {
    OBJECT_OF(struct source_facts, FACT("self", self, &object_schema),
              FACT("entries", entries, &schema_strings),
              FACT("submounts", submounts, LIST_OF(&object_schema))),
};
#undef FACT

#define FACT(key, member, schema) MEMBER(struct facts, key, member, schema, OPTIONAL)
static const struct schema facts_schema = {
    OBJECT_OF(struct facts, FACT("rootless", rootless, &schema_bool), FACT("home", home, &schema_string),
              FACT("root", root, &source_schema), FACT("sources", sources, LIST_OF(&source_schema)),
              FACT("joined", namespaces[0], ENUM_OF(namespace_users)),
              FACT("openFiles", hard_limits[RLIMIT_NOFILE], &schema_u64),
              FACT("oomScoreAdj", oom_score_adj, &schema_i64),
              FACT("occupied", cgroup_occupied, &schema_bool),
              FACT("notifySocket", request.notify_socket, &schema_string)),
};
#undef FACT

/* As gathered, an object has at least one name, and all its names are clean. */
static void name_object(struct arena *arena, struct host_object *object, const char *path)
{
    const string_list others = object->names;

    object->names = (string_list){0};
    if (path || others.count == 0)
        LIST_PUSH(arena, object->names, path_clean(arena, path ? path : "/srv/beneath"));
    FOR_EACH (name, others)
        LIST_PUSH(arena, object->names, path_clean(arena, *name));
}

static bool read_facts(struct arena *arena, struct bytes text, struct config *config, struct facts *facts)
{
    const struct json *root = NULL;
    size_t binds = 0;

    FOR_EACH_IN_ARRAY (limit, facts->hard_limits)
        *limit = UINT64_MAX;
    if (text.length > 0 &&
        !(json_parse(arena, "facts", text, JSON_STRICT, &root, &err) &&
          schema_decode(&facts_schema, root, facts, &(struct decoding){.arena = arena, .err = &err})))
        return false;

    const enum namespace_user joined = facts->namespaces[0];
    FOR_EACH (entry, config->namespaces)
        facts->namespaces[entry->type] = entry->path ? joined : USED_UNKNOWN;
    facts->cgroup_occupied &= config->cgroups_path != NULL;
    name_object(arena, &facts->root.self, path_resolve(arena, "/srv/bundle", config->root.path));
    FOR_EACH (mount, config->mounts) {
        if (!mount->options.bind || mount->options.remount)
            continue;
        if (binds == facts->sources.count)
            LIST_PUSH(arena, facts->sources, (struct source_facts){.self.type = S_IFDIR});
        name_object(arena, &facts->sources.items[binds].self, mount->source);
        FOR_EACH (submount, facts->sources.items[binds].submounts)
            name_object(arena, submount, NULL);
        mount->fact = binds++;
    }
    return true;
}

static bool read_profile(struct arena *arena, struct bytes text, struct profile *profile)
{
    static struct arena lasting;
    static struct policy built_in;
    const struct json *root = NULL;

    if (built_in.profiles.count == 0)
        require(policy_parse(&lasting, NULL, text, &built_in, &err));
    *profile = *policy_profile(&built_in, "default", &err);
    return json_parse(arena, "profile", text, JSON_STRICT, &root, &err) &&
           profile_apply(arena, profile, root, &err);
}

static bool is_within(struct maybe value, uint64_t limit)
{
    return limit == NO_LIMIT || (value.set && value.value > 0 && (uint64_t)value.value <= limit);
}

static void check_resources(const struct resources *resources, const uint64_t *limits)
{
    const uint64_t period = resources->cpu.period.value ? (uint64_t)resources->cpu.period.value : 100000;

    require(is_within(resources->memory.limit, limits[LIMIT_MEMORY]));
    require(is_within(resources->memory.swap, limits[LIMIT_MEMORY]));
    require(is_within(resources->pids, limits[LIMIT_PIDS]));
    require(!resources->memory.disable_oom_killer && resources->cpu.realtime_runtime.value == 0);
    require(limits[LIMIT_CPUS] == NO_LIMIT ||
            (is_within(resources->cpu.quota, limits[LIMIT_CPUS] * period / 1000) &&
             resources->cpu.burst.value == 0));
    FOR_EACH (entry, resources->unified)
        require(!strings_contain(
            (string_list){(const char *[]){"memory.max", "memory.swap.max", "pids.max", "cpu.max"}, 4, 0},
            entry->key));
}

static bool has_rlimit_within(const struct process_config *process, int resource, uint64_t limit)
{
    FOR_EACH (rlimit, process->rlimits)
        if (rlimit->resource == resource)
            return rlimit->hard <= limit && rlimit->soft <= rlimit->hard;
    return limit == NO_LIMIT;
}

/* Looser than `env.plainValues`, and written another way: whatever does not match is free text. */
static bool may_be_plain(const char *variable)
{
    static regex_t plain, guarded;
    static bool compiled;
    const int flags = REG_EXTENDED | REG_ICASE | REG_NOSUB;

    if (!compiled) {
        require(regcomp(&plain,
                        "^[^=]+=(|true|false|yes|no|on|off|[-+]?[0-9.]{1,6}|/[^ ?=]*|"
                        "[a-z0-9+.-]+://[][a-z0-9._:-]+/?)$|^GPG_KEYS?=([0-9A-F]{40}[ \t]*)*$",
                        flags) == 0);
        require(regcomp(&guarded, "^([^=]*(secret|passw|_token)|https?_proxy)=", flags) == 0);
        compiled = true;
    }
    return regexec(&plain, variable, 0, NULL, 0) == 0 && regexec(&guarded, variable, 0, NULL, 0) != 0;
}

static bool is_allowed_variable(struct arena *arena, const struct profile *profile, const char *variable)
{
    const char *name = arena_strndup(arena, variable, strcspn(variable, "="));

    FOR_EACH (pattern, profile->env_allow)
        if (fnmatch(*pattern, name, 0) == 0)
            return !text_starts_with(name, "RUNCAGE_");
    return profile->env_plain_values && !text_starts_with(name, "RUNCAGE_") && may_be_plain(variable);
}

static void check_process(struct arena *arena, const struct process_config *process,
                          const struct profile *profile, const struct facts *facts)
{
    const struct capabilities *held = &process->capabilities;

    require(process->no_new_privileges ||
            (profile->sudo && profile->identity == IDENTITY_UNIQUE && profile->backend == BACKEND_NATIVE));
    require(!((held->bounding | held->effective | held->permitted | held->inheritable | held->ambient) &
              ~profile->capabilities));
    require(!process->oom_score_adj.set ||
            (process->oom_score_adj.value > -1000 && process->oom_score_adj.value >= facts->oom_score_adj));
    require(facts->hard_limits[RLIMIT_NOFILE] == 0 ||
            has_rlimit_within(process, RLIMIT_NOFILE, profile->limits[LIMIT_OPEN_FILES]));
    require(has_rlimit_within(process, RLIMIT_FSIZE, profile->limits[LIMIT_SCRATCH]));
    require(has_rlimit_within(process, RLIMIT_CORE, 0) && has_rlimit_within(process, RLIMIT_RTPRIO, 0));
    FOR_EACH (variable, process->env)
        require(is_allowed_variable(arena, profile, *variable));
}

static bool has_name_in(const struct host_object *object, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        FOR_EACH (name, object->names)
            if (path_matches(patterns[i], *name))
                return true;
    return false;
}

/* The flags are worked out as the kernel would: the mount's own first, then the recursive ones. */
static void check_bind(const struct mount *mount, const struct host_object *source,
                       const struct profile *profile)
{
    static const char *const engines_own[] = {"**/shm", "**/kubelet/pods/*/containers"};
    static const char *const hidden[] = {
        "/proc", "/sys", "/dev", "/etc/shadow", "/run/runcage", "**/.ssh", "**/kubernetes.io~secret"};
    const struct mount_options *options = &mount->options;
    const bool writable =
        has_name_in(source, profile->mounts_writable.items, profile->mounts_writable.count) ||
        has_name_in(source, engines_own, COUNT_OF(engines_own));
    const uint64_t wanted = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (writable ? 0 : MOUNT_ATTR_RDONLY);
    const uint64_t top = (options->top.set & ~options->tree.clear) | options->tree.set;

    require(((options->recursive ? options->tree.set : top) & wanted) == wanted);
    require(options->id_mapping == MAP_NOTHING);
    if (has_name_in(source, profile->mounts_allow.items, profile->mounts_allow.count))
        return;
    require(!has_name_in(source, hidden, COUNT_OF(hidden)) && !strings_contain(source->names, "/"));
    require(source->type == 0 || source->type == S_IFDIR || source->type == S_IFREG);
}

static bool has_option_within(const struct mount *mount, const char *option, uint64_t limit)
{
    const char *text = mount_data_find(&mount->options, option);
    uint64_t value = 0;

    return limit == NO_LIMIT ||
           (text && quantity_parse(text, UNIT_BYTES, &value) && value > 0 && value <= limit);
}

static void check_mount(const struct mount *mount, const struct profile *profile, const struct facts *facts)
{
    require(!(mount->options.propagation.flags & (MS_SHARED | MS_SLAVE)) && !mount->options.remount);
    if (mount->options.bind) {
        check_bind(mount, &facts->sources.items[mount->fact].self, profile);
    } else if (text_equal(mount->type, "tmpfs")) {
        require(has_option_within(mount, "size", profile->limits[LIMIT_SCRATCH]));
        require(has_option_within(mount, "nr_inodes", profile->limits[LIMIT_SCRATCH_FILES]));
    } else if (!text_equal(mount->type, "devpts") && !text_equal(mount->type, "mqueue")) {
        require(text_equal(mount->destination, "/proc") || mount_is_read_only(&mount->options));
    }
}

static void check_limits(struct arena *arena, const struct verdict *verdict, const struct profile *profile,
                         const struct facts *facts)
{
    const struct plan *plan = &verdict->plan;

    require(plan->sandbox.enforced && plan->sandbox.sealed && plan->sandbox.filtered &&
            plan->sandbox.layered);
    for (enum limit limit = 0; limit < LIMITS; limit++)
        require(plan->sandbox.limits[limit] <= profile->limits[limit] ||
                (limit == LIMIT_WALL_TIME && plan->sandbox.idle));
    check_resources(&plan->sandbox.config.resources, profile->limits);
    check_process(arena, &plan->process.config, profile, facts);
    FOR_EACH (decision, verdict->decisions)
        require(profile_key_find(decision->key));
}

/* The rules deny all, but for /dev/kvm where the machine that runs the guest needs it. */
static void check_devices(const struct config *config, const struct profile *profile)
{
    const device_rule_list rules = config->resources.devices;
    const bool needs_kvm = (profile->backend == BACKEND_GVISOR && profile->gvisor.platform == PLATFORM_KVM) ||
                           (profile->backend == BACKEND_MICROVM && profile->microvm.accel != ACCEL_TCG);

    require(rules.count == 1U + needs_kvm);
    require(!rules.items[0].allow && rules.items[0].type == 0 && !rules.items[0].major.set &&
            !rules.items[0].minor.set && text_equal(rules.items[0].access, "rwm"));
    require(!needs_kvm || (rules.items[1].type == S_IFCHR && rules.items[1].major.set &&
                           rules.items[1].minor.set && rules.items[1].major.value == 10 &&
                           rules.items[1].minor.value == 232 && text_equal(rules.items[1].access, "rw")));

    /* Of major 1, the minors up to 2, and 4 and 11, are memory, ports and the kernel's log. */
    FOR_EACH (device, config->devices)
        require(device->type == S_IFCHR &&
                (device->major == 1 ? device->minor >= 3 && device->minor != 4 && device->minor <= 9
                                    : device->major == 5 && device->minor == 0));
}

/* Each belongs to a namespace of the sandbox's own, and none sends a packet another way. */
static void check_sysctls(pair_list sysctls)
{
    static const char *const steering[] = {
        "net.ipv4.conf.*",  "net.ipv4.ip_forward", "net.ipv4.ip_nonlocal_bind",
        "net.ipv?.route.*", "net.ipv?.neigh.*",    "net.ipv6.conf.*.forwarding",
        "net.netfilter.*",  "net.bridge.*",        "*/*"};

    FOR_EACH (sysctl, sysctls) {
        require(fnmatch("@(net.|fs.mqueue.|kernel.@(msg|sem|shm|domainname))*", sysctl->key, FNM_EXTMATCH) ==
                0);
        FOR_EACH_IN_ARRAY (pattern, steering)
            require(fnmatch(*pattern, sysctl->key, 0) != 0);
    }
}

static void check_masks(const struct config *config)
{
    static const char *const hidden[] = {"/proc/kcore", "/proc/keys", "/proc/timer_list", "/sys/firmware"};
    static const char *const unwritable[] = {"/proc/sys", "/proc/sysrq-trigger", "/proc/irq"};

    FOR_EACH_IN_ARRAY (path, hidden)
        require(strings_contain(config->masked_paths, *path));
    FOR_EACH_IN_ARRAY (path, unwritable)
        require(strings_contain(config->readonly_paths, *path));
}

static void check_sandbox(const struct config *config, const struct profile *profile,
                          const struct facts *facts)
{
    static const enum namespace_type private[] = {NS_NETWORK, NS_PID, NS_IPC, NS_UTS, NS_MOUNT, NS_CGROUP};

    FOR_EACH_IN_ARRAY (type, private)
        require(config_namespace(config, *type) && facts->namespaces[*type] != USED_BY_HOST &&
                facts->namespaces[*type] != USED_BY_STRANGER);
    require(config->root.readonly || profile->root == ROOT_OVERLAY);
    require(config->net_devices.count == 0 &&
            !(config->seccomp && seccomp_profile_notifies(config->seccomp)));
    FOR_EACH (mount, config->mounts)
        check_mount(mount, profile, facts);
}

/* By way of the saved terms, as the real ones go. */
static void check_later_calls(struct arena *arena, struct bytes *rest, struct plan launched,
                              const struct profile *profile, struct facts facts)
{
    struct resources update;
    struct saved_plan saved_plan;
    struct verdict later;

    if (launched.sandbox.unique_ids) {
        LIST_PUSH(arena, launched.sandbox.config.uid_mappings, (struct id_mapping){0, 1 << 30, 65536});
        launched.sandbox.config.gid_mappings = launched.sandbox.config.uid_mappings;
    }
    require(
        saved_plan_parse(arena, "terms", saved_plan_encode(arena, &launched, profile), &saved_plan, &err));
    facts.started = true;

    struct plan asked = saved_plan.plan;
    if (config_part_parse(arena, "process", next_section(arena, rest), &process_schema, &asked.process.config,
                          &asked.sandbox.config.unsupported, &err) &&
        enforce(arena, AT_EXEC, &asked, &saved_plan.profile, &facts, &later, &err))
        check_limits(arena, &later, profile, &facts);

    asked = saved_plan.plan;
    if (!config_part_parse(arena, "update", next_section(arena, rest), &resources_schema, &update,
                           &asked.sandbox.config.unsupported, &err))
        return;
    resources_merge(&asked.sandbox.config.resources, &update);
    if (enforce(arena, AT_UPDATE, &asked, &saved_plan.profile, &facts, &later, &err))
        check_limits(arena, &later, profile, &facts);
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    struct profile profile;
    struct config config;
    struct facts facts = {0};
    struct verdict verdict;

    if (!read_profile(arena, next_section(arena, &input), &profile) ||
        !config_parse(arena, "config", next_section(arena, &input), &config, &err) ||
        !read_facts(arena, next_section(arena, &input), &config, &facts))
        return;

    const struct bytes before = config_encode(arena, &config);
    const struct plan asked = plan_from_config(&config);
    const bool admitted = enforce(arena, AT_CREATE, &asked, &profile, &facts, &verdict, &err);
    require_same(before, config_encode(arena, &config));
    require(!verdict.refusal.reason || (!admitted && verdict.refusal.key));
    if (admitted && !profile.enforce) {
        const struct config after = plan_to_config(arena, &verdict.plan);

        require_same(before, config_encode(arena, &after));
    }
    if (!admitted || !profile.enforce)
        return;
    check_limits(arena, &verdict, &profile, &facts);
    check_sandbox(&verdict.plan.sandbox.config, &profile, &facts);
    check_devices(&verdict.plan.sandbox.config, &profile);
    check_sysctls(verdict.plan.sandbox.config.sysctl);
    check_sysctls(verdict.plan.sandbox.microvm.sysctl);
    check_masks(&verdict.plan.sandbox.config);
    check_later_calls(arena, &input, verdict.plan, &profile, facts);
}
