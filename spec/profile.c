/* The table of policy keys, and the code that prints a profile. */
#include "spec/profile.h"

#include "base/digest.h"
#include "base/text.h"
#include "spec/capabilities.h"

#include <linux/capability.h>
#include <string.h>

const struct name backend_names[] = {
    {"native", BACKEND_NATIVE},
    {"gvisor", BACKEND_GVISOR},
    {"microvm", BACKEND_MICROVM},
    {0},
};
static const struct name root_names[] = {{"read-only", ROOT_READ_ONLY}, {"overlay", ROOT_OVERLAY}, {0}};
static const struct name volumes_names[] = {
    {"none", VOLUMES_NONE},
    {"own", VOLUMES_OWN},
    {"all", VOLUMES_ALL},
    {0},
};
static const struct name identity_names[] = {{"bundle", IDENTITY_BUNDLE}, {"unique", IDENTITY_UNIQUE}, {0}};
static const struct name out_of_memory_names[] = {
    {"sandbox", OOM_ENDS_SANDBOX},
    {"process", OOM_ENDS_PROCESS},
    {0},
};
static const struct name uplink_names[] = {{"engine", UPLINK_ENGINE}, {"host", UPLINK_HOST}, {0}};
const struct name platform_names[] = {
    {"default", PLATFORM_DEFAULT},
    {"ptrace", PLATFORM_PTRACE},
    {"systrap", PLATFORM_SYSTRAP},
    {"kvm", PLATFORM_KVM},
    {0},
};
const struct name accelerator_names[] = {{"kvm", ACCEL_KVM}, {"tcg", ACCEL_TCG}, {0}};

static bool check_rule(const char *text, struct error *err)
{
    return rule_parse(text, &(struct network_rule){0}, err);
}

static bool check_range(const char *text, struct error *err)
{
    return range_parse(text, &(struct address_range){0}) ||
           fail(err, "expected a range in canonical form, such as 10.0.0.0/8 or fd00::/8, or one address");
}

/* A pattern is matched against a whole reference, so one such as "python" would never match. */
static bool check_image_pattern(const char *text, struct error *err)
{
    return text_equal(text, "*") || strchr(text, '/') ||
           fail(err,
                "expected a pattern that starts with the registry, such as \"docker.io/library/python:*\"");
}

static bool check_port(const char *text, struct error *err)
{
    return port_parse(text, &(uint16_t){0}, err);
}

static bool check_resolver(const char *text, struct error *err)
{
    return resolver_parse(text, &(struct endpoint){0}, err);
}

static bool check_proxy(const char *text, struct error *err)
{
    return proxy_parse(text, &(struct network_rule){0}, err);
}

static bool check_release(const char *text, struct error *err)
{
    const size_t date = strspn(text, "0123456789");
    uint64_t serial = 0;

    return (date == strlen("YYYYMMDD") &&
            (!text[date] || (text[date] == '.' && number_parse_u64(text + date + 1, &serial)))) ||
           fail(err, "expected a release of runsc, such as \"20240212\" or \"20240212.0\", or \"none\"");
}

#define KEY(key_name, key_kind, member) \
    .name = (key_name), .kind = (key_kind), .offset = offsetof(struct profile, member)
#define LIMIT(limit, key_name, key_unit, low, high)                                                   \
    [limit] = {KEY("limits." key_name, KEY_LIMIT, limits[limit]), .unit = (key_unit), .least = (low), \
               .most = (high)}

#define MAX_BYTES (UINT64_C(1) << 50)
#define MAX_TIME (UINT64_C(3650) * 86400000)

/* The limits come first, so that a value of enum limit is also the index of its key. */
const struct profile_key profile_keys[] = {
    LIMIT(LIMIT_CPUS, "cpus", UNIT_CPUS, 10, 8192000),
    LIMIT(LIMIT_MEMORY, "memory", UNIT_BYTES, 1 << 18, MAX_BYTES),
    LIMIT(LIMIT_PIDS, "pids", UNIT_COUNT, 1, 1 << 22),
    LIMIT(LIMIT_OPEN_FILES, "openFiles", UNIT_COUNT, 8, 1 << 30),
    LIMIT(LIMIT_WALL_TIME, "wallTime", UNIT_DURATION, 1, MAX_TIME),
    LIMIT(LIMIT_CPU_TIME, "cpuTime", UNIT_DURATION, 1, MAX_TIME),
    LIMIT(LIMIT_OUTPUT, "output", UNIT_BYTES, 0, MAX_BYTES),
    LIMIT(LIMIT_SCRATCH, "scratch", UNIT_BYTES, 1 << 14, MAX_BYTES),
    LIMIT(LIMIT_SCRATCH_FILES, "scratchFiles", UNIT_COUNT, 32, UINT32_MAX),
    {KEY("limits.sandboxes", KEY_LIMIT, max_sandboxes), .unit = UNIT_COUNT, .most = 1 << 20},
    {KEY("limits.storage", KEY_LIMIT, max_storage), .unit = UNIT_BYTES, .most = MAX_BYTES},
    {KEY("enforce", KEY_FLAG, enforce)},
    {KEY("backend", KEY_CHOICE, backend), .choices = backend_names},
    {KEY("root", KEY_CHOICE, root), .choices = root_names},
    {KEY("identity", KEY_CHOICE, identity), .choices = identity_names},
    {KEY("outOfMemory", KEY_CHOICE, out_of_memory), .choices = out_of_memory_names},
    {KEY("capabilities", KEY_CAPABILITIES, capabilities)},
    {KEY("sudo", KEY_FLAG, sudo)},
    {KEY("images.allow", KEY_TEXTS, images_allow), .check = check_image_pattern},
    {KEY("env.allow", KEY_NAME_PATTERNS, env_allow)},
    {KEY("env.plainValues", KEY_FLAG, env_plain_values)},
    {KEY("mounts.volumes", KEY_CHOICE, volumes), .choices = volumes_names},
    {KEY("mounts.writable", KEY_PATH_PATTERNS, mounts_writable)},
    {KEY("mounts.allow", KEY_PATH_PATTERNS, mounts_allow)},
    {KEY("mounts.mask", KEY_NAME_PATTERNS, mounts_mask)},
    {KEY("mounts.unmask", KEY_NAME_PATTERNS, mounts_unmask)},
    {KEY("secrets", KEY_SECRETS, secrets)},
    {KEY("artifacts.dir", KEY_PATH, artifacts.dir)},
    {KEY("artifacts.maxBytes", KEY_LIMIT, artifacts.max_bytes), .unit = UNIT_BYTES, .most = MAX_BYTES},
    {KEY("artifacts.maxFiles", KEY_LIMIT, artifacts.max_files), .unit = UNIT_COUNT, .most = 100000},
    {KEY("artifacts.keep", KEY_LIMIT, artifacts.keep_ms), .unit = UNIT_DURATION, .most = MAX_TIME},
    {KEY("onEnd", KEY_PATH, on_end)},
    {KEY("network.allow", KEY_TEXTS, network.allow), .check = check_rule},
    {KEY("network.deny", KEY_TEXTS, network.deny), .check = check_rule},
    {KEY("network.private", KEY_TEXTS, network.private_ranges), .check = check_range},
    {KEY("network.listen", KEY_PORTS, network.listen), .check = check_port},
    {KEY("network.publish", KEY_PORTS, published_ports), .check = check_port},
    {KEY("network.uplink", KEY_CHOICE, network.uplink), .choices = uplink_names},
    {KEY("network.resolvers", KEY_TEXTS, network.resolvers), .check = check_resolver},
    {KEY("network.proxy", KEY_TEXT, network.proxy), .check = check_proxy},
    {KEY("network.caFile", KEY_PATH, network.ca_file)},
    {KEY("gvisor.path", KEY_PATH, gvisor.path)},
    {KEY("gvisor.platform", KEY_CHOICE, gvisor.platform), .choices = platform_names},
    {KEY("gvisor.minVersion", KEY_TEXT, gvisor.min_version), .check = check_release},
    {KEY("gvisor.directfs", KEY_FLAG, gvisor.directfs)},
    {KEY("microvm.kernel", KEY_PATH, microvm.kernel)},
    {KEY("microvm.initrd", KEY_PATH, microvm.initrd)},
    {KEY("microvm.accel", KEY_CHOICE, microvm.accel), .choices = accelerator_names},
    {KEY("microvm.bootTime", KEY_LIMIT, microvm.boot_ms), .unit = UNIT_DURATION, .least = 1,
     .most = MAX_TIME},
    {0},
};

void profile_grant_root_inside(struct profile *profile)
{
    if (!profile->lists_capabilities)
        profile->capabilities = CAPABILITY(CAP_CHOWN) | CAPABILITY(CAP_DAC_OVERRIDE) |
                                CAPABILITY(CAP_FOWNER) | CAPABILITY(CAP_FSETID) | CAPABILITY(CAP_SETUID) |
                                CAPABILITY(CAP_SETGID) | CAPABILITY(CAP_KILL) |
                                CAPABILITY(CAP_NET_BIND_SERVICE);
}

const struct profile_key *profile_key_find(const char *name)
{
    for (const struct profile_key *key = profile_keys; key->name; key++)
        if (text_equal(key->name, name))
            return key;
    return NULL;
}

const struct profile_key *limit_key(enum limit limit)
{
    return &profile_keys[limit];
}

const char *limit_name(enum limit limit)
{
    return limit_key(limit)->name + strlen("limits.");
}

enum limit limit_from_name(const char *name)
{
    enum limit limit = 0;

    while (limit < LIMITS && !text_equal(limit_name(limit), name))
        limit++;
    return limit;
}

static struct quantity_text format_for(const struct profile_key *key, uint64_t value)
{
    return value == NO_LIMIT ? (struct quantity_text){"none"} : quantity_format(value, key->unit);
}

bool quantity_key_parse(const struct profile_key *key, const char *text, uint64_t *value, struct error *err)
{
    if (text_equal(text, "none")) {
        *value = NO_LIMIT;
        return true;
    }
    if (!quantity_parse(text, key->unit, value))
        return fail(err, "expected %s, or \"none\"; found \"%.40s\"", quantity_example(key->unit), text);
    if (*value < key->least || *value > key->most)
        return fail(err, "%s is out of range: it must be from %s to %s", format_for(key, *value).text,
                    format_for(key, key->least).text, format_for(key, key->most).text);
    return true;
}

bool limit_parse(enum limit limit, const char *text, uint64_t *value, struct error *err)
{
    return quantity_key_parse(limit_key(limit), text, value, err);
}

struct quantity_text limit_format(enum limit limit, uint64_t value)
{
    return format_for(limit_key(limit), value);
}

static bool is_shown(const struct profile *profile, const struct profile_key *key)
{
    if (text_starts_with(key->name, "gvisor."))
        return profile->backend == BACKEND_GVISOR;
    if (text_starts_with(key->name, "microvm."))
        return profile->backend == BACKEND_MICROVM;
    return profile->enforce || text_equal(key->name, "enforce") || text_equal(key->name, "onEnd") ||
           key->choices == backend_names;
}

static bool is_list(const struct profile_key *key)
{
    return key->kind == KEY_SECRETS || key->kind == KEY_CAPABILITIES || key->kind == KEY_NAME_PATTERNS ||
           key->kind == KEY_PATH_PATTERNS || key->kind == KEY_TEXTS || key->kind == KEY_PORTS;
}

static string_list list_value(struct arena *arena, const struct profile *profile,
                              const struct profile_key *key)
{
    string_list names = {0};

    FOR_EACH (secret, profile->secrets)
        LIST_PUSH(arena, names, secret->name);
    if (key->kind == KEY_SECRETS)
        return names;
    if (key->kind == KEY_CAPABILITIES)
        return capability_names(arena, profile->capabilities);
    return *(const string_list *)(const void *)((const char *)profile + key->offset);
}

const char *profile_describe(struct arena *arena, const struct profile *profile,
                             const struct profile_key *key)
{
    const void *member = (const char *)profile + key->offset;
    int choice = 0;

    if (!is_shown(profile, key))
        return NULL;
    if (is_list(key)) {
        const string_list list = list_value(arena, profile, key);

        return list.count > 0 ? strings_join(arena, list, " ") : "none";
    }
    if (key->kind == KEY_LIMIT)
        return arena_strdup(arena, format_for(key, *(const uint64_t *)member).text);
    if (key->kind == KEY_PATH || key->kind == KEY_TEXT)
        return *(const char *const *)member ? *(const char *const *)member : "none";
    if (key->kind == KEY_FLAG)
        return *(const bool *)member ? "true" : "false";
    memcpy(&choice, member, sizeof choice);
    return name_of(key->choices, choice);
}

static void encode_ports(string_list ports, const char *name, struct json_writer *writer)
{
    json_open_array(writer, name);
    FOR_EACH (port, ports)
        json_put_number(writer, NULL, *port);
    json_close_array(writer);
}

static void encode_key(struct arena *arena, const struct profile *profile, const struct profile_key *key,
                       const char *name, struct json_writer *writer)
{
    const char *text = profile_describe(arena, profile, key);
    uint64_t number = 0;

    if (key->kind == KEY_SECRETS)
        profile_encode_secrets(profile, name, writer);
    else if (key->kind == KEY_PORTS)
        encode_ports(list_value(arena, profile, key), name, writer);
    else if (is_list(key))
        json_put_strings(writer, name, list_value(arena, profile, key));
    else if (key->kind == KEY_FLAG)
        json_put_bool(writer, name, text_equal(text, "true"));
    else if (key->kind == KEY_LIMIT && number_parse_u64(text, &number))
        json_put_u64(writer, name, number);
    else
        json_put_string(writer, name, text);
}

void profile_encode_members(const struct profile *profile, struct json_writer *writer)
{
    OWNED_ARENA arena = {0};
    const char *open_group = NULL;

    for (const struct profile_key *key = profile_keys; key->name; key++) {
        const char *dot = strchr(key->name, '.');
        const char *group = dot ? arena_strndup(&arena, key->name, (size_t)(dot - key->name)) : NULL;

        if (!is_shown(profile, key))
            continue;
        if (open_group && !text_equal(group, open_group))
            json_close_object(writer);
        if (group && !text_equal(group, open_group))
            json_open_object(writer, group);
        open_group = group;
        encode_key(&arena, profile, key, dot ? dot + 1 : key->name, writer);
    }
    if (open_group)
        json_close_object(writer);
}

const char *profile_network_policy(struct arena *arena, const struct profile *profile)
{
    if (!profile->enforce || profile->network.allow.count + profile->network.listen.count == 0)
        return NULL;

    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    struct profile keyed = *profile;

    keyed.secrets = (secret_list){0};
    FOR_EACH (secret, profile->secrets)
        if (secret->as == SECRET_AS_HEADER)
            LIST_PUSH(arena, keyed.secrets, *secret);
    json_open_object(writer, NULL);
    for (const struct profile_key *key = profile_keys; key->name; key++)
        if ((text_starts_with(key->name, "network.") && !text_equal(key->name, "network.publish")) ||
            key->kind == KEY_SECRETS)
            encode_key(arena, &keyed, key, key->name, writer);
    json_close_object(writer);

    const struct bytes text = json_end(writer);
    return arena_strdup(arena, digest_of(text.data, text.length).hex);
}
