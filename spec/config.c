/* The tables that read and validate the top level of config.json and its "linux" object. */
#include "spec/config.h"

#include "base/path.h"
#include "base/text.h"
#include "spec/config_fields.h"

#include <fnmatch.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <linux/personality.h>
#include <string.h>
#include <sys/stat.h>

const struct name namespace_names[] = {
    {"user", NS_USER},       {"ipc", NS_IPC},     {"uts", NS_UTS},
    {"network", NS_NETWORK}, {"pid", NS_PID},     {"cgroup", NS_CGROUP},
    {"time", NS_TIME},       {"mount", NS_MOUNT}, {0},
};

static const struct name device_type_names[] = {
    {"c", S_IFCHR}, {"u", S_IFCHR}, {"b", S_IFBLK}, {"p", S_IFIFO}, {0}};

const struct namespace_entry *config_namespace(const struct config *config, enum namespace_type type)
{
    FOR_EACH (entry, config->namespaces)
        if (entry->type == type)
            return entry;
    return NULL;
}

bool config_makes_namespace(const struct config *config, enum namespace_type type)
{
    const struct namespace_entry *entry = config_namespace(config, type);

    return entry && !entry->path;
}

const struct mount *config_mount_at(const struct config *config, const char *destination)
{
    const struct mount *found = NULL;

    FOR_EACH (mount, config->mounts)
        if (text_equal(mount->destination, destination))
            found = mount;
    return found;
}

const char *hook_point_name(enum hook_point point)
{
    return hooks_schema.fields[point].key;
}

enum namespace_type sysctl_namespace(const char *key)
{
    static const struct name patterns[] = {
        {"kernel[./]msg*", NS_IPC},    {"kernel[./]sem", NS_IPC},        {"kernel[./]shm*", NS_IPC},
        {"fs[./]mqueue[./]*", NS_IPC}, {"kernel[./]domainname", NS_UTS}, {"net[./]*", NS_NETWORK},
        {"user[./]*", NS_USER},
    };

    /* A sysctl key becomes a path under /proc/sys, with dots and slashes possibly swapped. So both ".." and
     * "//" could climb out of that directory. */
    if (strstr(key, "..") || strstr(key, "//"))
        return NS_TYPES;
    FOR_EACH_IN_ARRAY (pattern, patterns)
        if (fnmatch(pattern->name, key, 0) == 0)
            return (enum namespace_type)pattern->value;
    return NS_TYPES;
}

static bool check_path(const struct json *path, struct error *err)
{
    if (!*path->text || strlen(path->text) >= PATH_MAX)
        return json_fail(path, err, "expected a path of 1 to %d bytes", PATH_MAX - 1);
    return true;
}

static bool check_absolute(const struct json *path, struct error *err)
{
    return check_path(path, err) &&
           (path->text[0] == '/' || json_fail(path, err, "must be an absolute path"));
}

static bool finish_root(void *out, const struct json *value, struct decoding *decoding)
{
    (void)out;
    return check_path(json_member(value, "path"), decoding->err);
}

static bool finish_mount(void *out, const struct json *value, struct decoding *decoding)
{
    struct mount *mount = out;

    if (!check_path(json_member(value, "destination"), decoding->err))
        return false;
    mount->destination = path_clean(decoding->arena, mount->destination);
    mount->options.bind |= text_equal(mount->type, "bind");
    if ((mount->uid_mappings.count > 0) != (mount->gid_mappings.count > 0))
        return json_fail(value, decoding->err, "uidMappings and gidMappings go together");
    if (mount->uid_mappings.count > 0 && mount->options.id_mapping == MAP_NOTHING)
        mount->options.id_mapping = MAP_TOP;
    if (mount->options.id_mapping != MAP_NOTHING && !mount->options.bind)
        return json_fail(value, decoding->err, "only a bind mount can be ID-mapped");
    if (mount->options.remount)
        return true;
    if (!mount->options.bind)
        return !text_is_empty(mount->type) ||
               json_fail(value, decoding->err, "a mount needs a type, or the option \"bind\"");
    mount->type = "bind";
    if (!mount->source)
        return json_fail(value, decoding->err, "a bind mount needs a source");
    return check_path(json_member(value, "source"), decoding->err);
}

static bool finish_absolute_path(void *out, const struct json *value, struct decoding *decoding)
{
    (void)out;
    return check_absolute(json_member(value, "path"), decoding->err);
}

static bool finish_namespace(void *out, const struct json *value, struct decoding *decoding)
{
    struct namespace_entry *entry = out;

    if (text_is_empty(entry->path))
        entry->path = NULL;
    return !entry->path || finish_absolute_path(out, value, decoding);
}

static bool check_namespaces_differ(const struct config *config, const struct json *list, struct error *err)
{
    const struct json *item = json_first(list);

    for (const struct namespace_entry *entry = config->namespaces.items; item; item = item->next, entry++)
        if (config_namespace(config, entry->type) != entry)
            return json_fail(item, err, "the %s namespace is given twice",
                             name_of(namespace_names, (int)entry->type));
    return true;
}

static bool check_paths(const struct json *list, struct error *err)
{
    JSON_FOR_EACH (path, list)
        if (!check_absolute(path, err))
            return false;
    return true;
}

static bool finish_linux(void *out, const struct json *value, struct decoding *decoding)
{
    struct config *config = out;
    const struct json *seccomp = json_member(value, "seccomp");
    const struct json *default_action = json_member(seccomp, "defaultAction");
    const bool mapped = config->uid_mappings.count > 0 && config->gid_mappings.count > 0;

    if (text_is_empty(config->cgroups_path))
        config->cgroups_path = NULL;
    else if (!check_path(json_member(value, "cgroupsPath"), decoding->err))
        return false;
    if (config_makes_namespace(config, NS_USER) && !mapped)
        return json_fail(value, decoding->err, "a new user namespace needs uidMappings and gidMappings");
    if (!config_namespace(config, NS_USER) && config->uid_mappings.count + config->gid_mappings.count > 0)
        return json_fail(value, decoding->err, "uidMappings and gidMappings need a user namespace");
    /* As in runc, an empty object means no filter. */
    if (!json_first(seccomp))
        config->seccomp = NULL;
    else if (!default_action || !default_action->text)
        return json_fail(seccomp, decoding->err, "\"defaultAction\" is missing");
    if (config->time_offsets.count > 0 && !config_makes_namespace(config, NS_TIME))
        return json_fail(value, decoding->err, "timeOffsets need a new time namespace");
    if (config->net_devices.count > 0 && !config_namespace(config, NS_NETWORK))
        return json_fail(value, decoding->err, "netDevices need a network namespace");
    return check_namespaces_differ(config, json_member(value, "namespaces"), decoding->err) &&
           check_paths(json_member(value, "maskedPaths"), decoding->err) &&
           check_paths(json_member(value, "readonlyPaths"), decoding->err);
}

static bool finish_config(void *out, const struct json *value, struct decoding *decoding)
{
    struct config *config = out;

    config->lacks_process = !config->process;
    if (config->lacks_process) {
        config->process = arena_alloc(decoding->arena, 1, sizeof *config->process);
        config->process->cwd = "/";
        LIST_PUSH(decoding->arena, config->process->args, "-");
    }
    if (!text_starts_with(config->oci_version, "1."))
        return json_fail(json_member(value, "ociVersion"), decoding->err,
                         "version \"%.40s\" is not supported; expected 1.x", config->oci_version);
    return true;
}

#define THIS struct root
static const struct schema root_schema = {
    OBJECT_OF(THIS, ADJUST_REQUIRED("path", path, &schema_string),
              ADJUST("readonly", readonly, &schema_bool)),
    .finish = finish_root,
};
#undef THIS

#define THIS struct id_mapping
static const struct schema id_mapping_schema = {
    OBJECT_OF(THIS, PASS_REQUIRED("containerID", container_id, &schema_u32),
              PASS_REQUIRED("hostID", host_id, &schema_u32), PASS_REQUIRED("size", size, &schema_u32)),
};
#undef THIS

#define THIS struct mount
static const struct schema mount_schema = {
    OBJECT_OF(THIS, ADJUST_REQUIRED("destination", destination, &schema_string),
              ADJUST("type", type, &schema_string), ADJUST("source", source, &schema_string),
              ADJUST("options", options, &mount_options_schema),
              ADJUST("uidMappings", uid_mappings, LIST_OF(&id_mapping_schema)),
              ADJUST("gidMappings", gid_mappings, LIST_OF(&id_mapping_schema))),
    .finish = finish_mount,
};
#undef THIS

#define THIS struct hook
static const struct schema hook_schema = {
    OBJECT_OF(THIS, PASS_REQUIRED("path", path, &schema_string), PASS("args", args, &schema_strings),
              PASS("env", env, &schema_strings), PASS("timeout", timeout, MAYBE_BETWEEN(1, INT32_MAX))),
    .finish = finish_absolute_path,
};
#undef THIS

/* The rows must stay in the order of enum hook_point, because hook_point_name indexes them. */
#define THIS struct hooks
const struct schema hooks_schema = {
    OBJECT_OF(THIS, PASS("prestart", at[HOOK_PRESTART], LIST_OF(&hook_schema)),
              PASS("createRuntime", at[HOOK_CREATE_RUNTIME], LIST_OF(&hook_schema)),
              PASS("createContainer", at[HOOK_CREATE_CONTAINER], LIST_OF(&hook_schema)),
              PASS("startContainer", at[HOOK_START_CONTAINER], LIST_OF(&hook_schema)),
              PASS("poststart", at[HOOK_POSTSTART], LIST_OF(&hook_schema)),
              PASS("poststop", at[HOOK_POSTSTOP], LIST_OF(&hook_schema))),
};
#undef THIS

#define THIS struct namespace_entry
static const struct schema namespace_schema = {
    OBJECT_OF(THIS, ADJUST_REQUIRED("type", type, ENUM_OF(namespace_names)),
              ADJUST("path", path, &schema_string)),
    .finish = finish_namespace,
};
#undef THIS

#define THIS struct device
static const struct schema device_schema = {
    OBJECT_OF(THIS, ADJUST_REQUIRED("path", path, &schema_string),
              ADJUST_REQUIRED("type", type, ENUM_OF(device_type_names)), ADJUST("major", major, &schema_u32),
              ADJUST("minor", minor, &schema_u32), PASS("fileMode", file_mode, MAYBE_BETWEEN(0, UINT32_MAX)),
              PASS("uid", uid, &schema_u32), PASS("gid", gid, &schema_u32)),
    .finish = finish_absolute_path,
};
#undef THIS

static bool finish_time_offset(void *out, const struct json *value, struct decoding *decoding)
{
    (void)out;
    return text_equal(value->key, "monotonic") || text_equal(value->key, "boottime") ||
           json_fail(value, decoding->err, "the clocks are \"monotonic\" and \"boottime\"");
}

#define THIS struct time_offset
static const struct schema time_offset_schema = {
    OBJECT_OF(THIS, PASS("secs", secs, &schema_i64), PASS("nanosecs", nanosecs, &schema_u32)),
    .finish = finish_time_offset,
};
#undef THIS

#define THIS struct net_device
static const struct schema net_device_schema = {OBJECT_OF(THIS, PASS("name", name, &schema_string))};
#undef THIS

/* The last two modes are given by number, because older kernel headers lack them. */
const struct name memory_policy_modes[] = {
    NAMED(MPOL_DEFAULT),
    NAMED(MPOL_PREFERRED),
    NAMED(MPOL_BIND),
    NAMED(MPOL_INTERLEAVE),
    NAMED(MPOL_LOCAL),
    {"MPOL_PREFERRED_MANY", 5},
    {"MPOL_WEIGHTED_INTERLEAVE", 6},
    {0},
};

const struct name memory_policy_flags[] = {
    NAMED(MPOL_F_NUMA_BALANCING), NAMED(MPOL_F_RELATIVE_NODES), NAMED(MPOL_F_STATIC_NODES), {0}};

#define THIS struct memory_policy
static const struct schema memory_policy_schema = {
    OBJECT_OF(THIS, PASS_REQUIRED("mode", mode, ENUM_OF(memory_policy_modes)),
              PASS("nodes", nodes, &bit_set_schema),
              PASS("flags", flags, LIST_OF(ENUM_OF(memory_policy_flags)))),
};
#undef THIS

static const struct name domain_names[] = {{"LINUX", PER_LINUX}, {"LINUX32", PER_LINUX32}, {0}};

#define THIS struct personality
static const struct schema personality_schema = {
    OBJECT_OF(THIS, PASS_REQUIRED("domain", domain, ENUM_OF(domain_names)), UNSUPPORTED("flags")),
};
#undef THIS

#define THIS struct config
static const struct schema linux_schema = {
    OBJECT_OF(THIS, PASS("uidMappings", uid_mappings, LIST_OF(&id_mapping_schema)),
              PASS("gidMappings", gid_mappings, LIST_OF(&id_mapping_schema)),
              ADJUST("sysctl", sysctl, &schema_pairs), ADJUST("resources", resources, &resources_schema),
              ADJUST("cgroupsPath", cgroups_path, &schema_string),
              ADJUST("namespaces", namespaces, LIST_OF(&namespace_schema)),
              ADJUST("devices", devices, LIST_OF(&device_schema)),
              ADJUST("seccomp", seccomp, POINTER_TO(&seccomp_profile_schema)),
              ADJUST("rootfsPropagation", rootfs_propagation, ENUM_OF(propagation_names)),
              ADJUST("maskedPaths", masked_paths, &schema_strings),
              ADJUST("readonlyPaths", readonly_paths, &schema_strings),
              PASS("mountLabel", mount_label, &schema_string),
              PASS("timeOffsets", time_offsets, MAP_OF(&time_offset_schema)),
              PASS("memoryPolicy", memory_policy, POINTER_TO(&memory_policy_schema)),
              PASS("personality", personality, POINTER_TO(&personality_schema)),
              REFUSE("netDevices", net_devices, MAP_OF(&net_device_schema)), REFUSE_UNSUPPORTED("intelRdt")),
    .finish = finish_linux,
};

const struct schema config_schema = {
    OBJECT_OF(THIS, PASS_REQUIRED("ociVersion", oci_version, &schema_string),
              ADJUST("process", process, POINTER_TO(&process_schema)),
              ADJUST_REQUIRED("root", root, &root_schema), PASS("hostname", hostname, &schema_string),
              PASS("domainname", domainname, &schema_string),
              ADJUST("mounts", mounts, LIST_OF(&mount_schema)), PASS("hooks", hooks, &hooks_schema),
              ADJUST("annotations", annotations, &schema_pairs),
              {"linux", &linux_schema, 0, CLASS_ADJUST, OPTIONAL}, REFUSE_UNSUPPORTED("vm"),
              REFUSE_UNSUPPORTED("windows"), REFUSE_UNSUPPORTED("solaris"), REFUSE_UNSUPPORTED("freebsd"),
              REFUSE_UNSUPPORTED("zos")),
    .finish = finish_config,
};
#undef THIS

bool config_part_parse(struct arena *arena, const char *name, struct bytes text, const struct schema *schema,
                       void *part, unsupported_list *unsupported, struct error *err)
{
    struct decoding decoding = {.arena = arena, .err = err};
    const struct json *root = NULL;
    OWNED_ARENA tree = {0};

    memset(part, 0, schema->size);
    if (!json_parse_apart(arena, &tree, name, text, JSON_STRICT, &root, err) ||
        !schema_decode(schema, root, part, &decoding))
        return false;
    *unsupported = decoding.unsupported;
    return true;
}

bool config_parse(struct arena *arena, const char *name, struct bytes text, struct config *config,
                  struct error *err)
{
    return config_part_parse(arena, name, text, &config_schema, config, &config->unsupported, err);
}

struct bytes config_encode(struct arena *arena, const struct config *config)
{
    struct json_writer *writer = json_begin(arena, JSON_INDENTED);

    schema_encode(&config_schema, config, NULL, writer);
    return json_end(writer);
}
