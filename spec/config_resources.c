/* The tables that read and validate the "linux.resources" object of config.json, and the devices that every
 * container has. */
#include "spec/config.h"

#include "base/text.h"
#include "spec/config_fields.h"

#include <string.h>
#include <sys/stat.h>

const struct device default_devices[] = {
    {.path = "/dev/null", .type = S_IFCHR, .major = 1, .minor = 3},
    {.path = "/dev/zero", .type = S_IFCHR, .major = 1, .minor = 5},
    {.path = "/dev/full", .type = S_IFCHR, .major = 1, .minor = 7},
    {.path = "/dev/random", .type = S_IFCHR, .major = 1, .minor = 8},
    {.path = "/dev/urandom", .type = S_IFCHR, .major = 1, .minor = 9},
    {.path = "/dev/tty", .type = S_IFCHR, .major = 5, .minor = 0},
    {0},
};

device_rule_list default_device_rules(struct arena *arena)
{
    const struct device_rule multiplexer = {true, S_IFCHR, SOME(5), SOME(2), "rwm"};
    const struct device_rule terminals = {true, S_IFCHR, SOME(136), {0}, "rwm"};
    device_rule_list rules = {0};

    for (const struct device *device = default_devices; device->path; device++)
        LIST_PUSH(arena, rules,
                  (struct device_rule){true, device->type, SOME(device->major), SOME(device->minor), "rwm"});
    LIST_PUSH(arena, rules, multiplexer);
    LIST_PUSH(arena, rules, terminals);
    return rules;
}

static const struct name rule_type_names[] = {{"a", 0}, {"", 0}, {"c", S_IFCHR}, {"b", S_IFBLK}, {0}};

static bool finish_device_rule(void *out, const struct json *value, struct decoding *decoding)
{
    struct device_rule *rule = out;

    if (text_is_empty(rule->access))
        rule->access = "rwm";
    if (rule->access[strspn(rule->access, "rwm")] || strlen(rule->access) > 3)
        return json_fail(json_member(value, "access"), decoding->err,
                         "expected some of the letters r, w and m");
    rule->major.set &= rule->major.value >= 0;
    rule->minor.set &= rule->minor.value >= 0;
    return true;
}

/* The page size becomes part of a file name in the cgroup, so it must not hold a slash or a dot. */
static bool finish_hugepage_limit(void *out, const struct json *value, struct decoding *decoding)
{
    const char *size = ((const struct hugepage_limit *)out)->page_size;

    if (!*size || size[strspn(size, "0123456789KMGB")])
        return json_fail(json_member(value, "pageSize"), decoding->err,
                         "expected a page size such as \"2MB\"");
    return true;
}

static bool finish_resources(void *out, const struct json *value, struct decoding *decoding)
{
    const struct json *unified = json_member(value, "unified");

    (void)out;
    JSON_FOR_EACH (entry, unified)
        if (strchr(entry->key, '/') || entry->key[0] == '.' || !strchr(entry->key, '.'))
            return json_fail(entry, decoding->err, "expected a key of the form CONTROLLER.FILE");
    return true;
}

#define THIS struct device_rule
static const struct schema device_rule_schema = {
    OBJECT_OF(THIS, ADJUST_REQUIRED("allow", allow, &schema_bool),
              ADJUST("type", type, ENUM_OF(rule_type_names)),
              ADJUST("major", major, MAYBE_BETWEEN(-1, INT32_MAX)),
              ADJUST("minor", minor, MAYBE_BETWEEN(-1, INT32_MAX)), ADJUST("access", access, &schema_string)),
    .finish = finish_device_rule,
};
#undef THIS

#define THIS struct memory_resources
static const struct schema memory_schema = {
    OBJECT_OF(THIS, ADJUST("limit", limit, &schema_maybe), ADJUST("reservation", reservation, &schema_maybe),
              ADJUST("swap", swap, &schema_maybe), PASS("kernel", kernel, &schema_maybe),
              ADJUST("kernelTCP", kernel_tcp, &schema_maybe),
              ADJUST("swappiness", swappiness, MAYBE_BETWEEN(-1, 200)),
              ADJUST("disableOOMKiller", disable_oom_killer, &schema_bool),
              PASS("useHierarchy", use_hierarchy, &schema_bool),
              PASS("checkBeforeUpdate", check_before_update, &schema_bool)),
};
#undef THIS

#define THIS struct cpu_resources
static const struct schema cpu_schema = {
    OBJECT_OF(
        THIS, PASS("shares", shares, &schema_maybe_natural), ADJUST("quota", quota, &schema_maybe),
        ADJUST("burst", burst, &schema_maybe_natural), ADJUST("period", period, MAYBE_BETWEEN(0, 1000000)),
        REFUSE("realtimeRuntime", realtime_runtime, &schema_maybe),
        REFUSE("realtimePeriod", realtime_period, &schema_maybe_natural), PASS("cpus", cpus, &schema_string),
        PASS("mems", mems, &schema_string), PASS("idle", idle, &schema_maybe)),
};
#undef THIS

static const struct schema pids_schema = {
    OBJECT_OF(struct maybe, {"limit", &schema_maybe, 0, CLASS_ADJUST, OPTIONAL}),
};

#define THIS struct interface_priority
static const struct schema interface_priority_schema = {
    OBJECT_OF(THIS, PASS_REQUIRED("name", name, &schema_string),
              PASS_REQUIRED("priority", priority, &schema_u32)),
};
#undef THIS

#define THIS struct network_resources
static const struct schema network_schema = {
    OBJECT_OF(THIS, PASS("classID", class_id, &schema_u32),
              PASS("priorities", priorities, LIST_OF(&interface_priority_schema))),
};
#undef THIS

#define THIS struct rdma_limit
static const struct schema rdma_schema = {
    OBJECT_OF(THIS, PASS("hcaHandles", hca_handles, MAYBE_BETWEEN(0, UINT32_MAX)),
              PASS("hcaObjects", hca_objects, MAYBE_BETWEEN(0, UINT32_MAX))),
};
#undef THIS

#define THIS struct device_weight
static const struct schema device_weight_schema = {
    OBJECT_OF(THIS, PASS_REQUIRED("major", major, &schema_u32), PASS_REQUIRED("minor", minor, &schema_u32),
              PASS("weight", weight, MAYBE_BETWEEN(0, UINT16_MAX)),
              PASS("leafWeight", leaf_weight, MAYBE_BETWEEN(0, UINT16_MAX))),
};
#undef THIS

#define THIS struct device_rate
static const struct schema device_rate_schema = {
    OBJECT_OF(THIS, PASS_REQUIRED("major", major, &schema_u32), PASS_REQUIRED("minor", minor, &schema_u32),
              PASS("rate", rate, &schema_u64)),
};
#undef THIS

#define THIS struct block_io_resources
static const struct schema block_io_schema = {
    OBJECT_OF(THIS, PASS("weight", weight, MAYBE_BETWEEN(0, UINT16_MAX)),
              PASS("leafWeight", leaf_weight, MAYBE_BETWEEN(0, UINT16_MAX)),
              PASS("weightDevice", device_weights, LIST_OF(&device_weight_schema)),
              PASS("throttleReadBpsDevice", throttles[THROTTLE_READ_BPS], LIST_OF(&device_rate_schema)),
              PASS("throttleWriteBpsDevice", throttles[THROTTLE_WRITE_BPS], LIST_OF(&device_rate_schema)),
              PASS("throttleReadIOPSDevice", throttles[THROTTLE_READ_IOPS], LIST_OF(&device_rate_schema)),
              PASS("throttleWriteIOPSDevice", throttles[THROTTLE_WRITE_IOPS], LIST_OF(&device_rate_schema))),
};
#undef THIS

#define THIS struct hugepage_limit
static const struct schema hugepage_limit_schema = {
    OBJECT_OF(THIS, PASS_REQUIRED("pageSize", page_size, &schema_string),
              PASS_REQUIRED("limit", limit, &schema_u64)),
    .finish = finish_hugepage_limit,
};
#undef THIS

#define THIS struct resources
const struct schema resources_schema = {
    OBJECT_OF(THIS, ADJUST("devices", devices, LIST_OF(&device_rule_schema)),
              ADJUST("memory", memory, &memory_schema), ADJUST("cpu", cpu, &cpu_schema),
              ADJUST("pids", pids, &pids_schema), PASS("blockIO", block_io, &block_io_schema),
              PASS("hugepageLimits", hugepage_limits, LIST_OF(&hugepage_limit_schema)),
              ADJUST("unified", unified, &schema_pairs), PASS("network", network, &network_schema),
              PASS("rdma", rdma, MAP_OF(&rdma_schema))),
    .finish = finish_resources,
};
#undef THIS
