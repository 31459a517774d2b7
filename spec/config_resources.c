/* The "linux.resources" object of config.json, and the devices that every container has. */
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

/* These become file names in the cgroup. */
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
    for (const struct json *entry = unified ? unified->first : NULL; entry; entry = entry->next)
        if (strchr(entry->key, '/') || entry->key[0] == '.' || !strchr(entry->key, '.'))
            return json_fail(entry, decoding->err, "expected a key of the form CONTROLLER.FILE");
    return true;
}

#define THIS struct device_rule
static const struct shape device_rule_shape = {
    OBJECT_OF(THIS, ADJUST_REQUIRED("allow", allow, &shape_bool),
              ADJUST("type", type, ENUM_OF(rule_type_names)),
              ADJUST("major", major, MAYBE_BETWEEN(-1, INT32_MAX)),
              ADJUST("minor", minor, MAYBE_BETWEEN(-1, INT32_MAX)), ADJUST("access", access, &shape_string)),
    .finish = finish_device_rule,
};
#undef THIS

#define THIS struct memory_resources
static const struct shape memory_shape = {
    OBJECT_OF(THIS, ADJUST("limit", limit, &shape_maybe), ADJUST("reservation", reservation, &shape_maybe),
              ADJUST("swap", swap, &shape_maybe), PASS("kernel", kernel, &shape_maybe),
              ADJUST("kernelTCP", kernel_tcp, &shape_maybe),
              ADJUST("swappiness", swappiness, MAYBE_BETWEEN(-1, 200)),
              ADJUST("disableOOMKiller", disable_oom_killer, &shape_bool),
              PASS("useHierarchy", use_hierarchy, &shape_bool),
              PASS("checkBeforeUpdate", check_before_update, &shape_bool)),
};
#undef THIS

#define THIS struct cpu_resources
static const struct shape cpu_shape = {
    OBJECT_OF(
        THIS, PASS("shares", shares, &shape_maybe_natural), ADJUST("quota", quota, &shape_maybe),
        ADJUST("burst", burst, &shape_maybe_natural), ADJUST("period", period, MAYBE_BETWEEN(0, 1000000)),
        REFUSE("realtimeRuntime", realtime_runtime, &shape_maybe),
        REFUSE("realtimePeriod", realtime_period, &shape_maybe_natural), PASS("cpus", cpus, &shape_string),
        PASS("mems", mems, &shape_string), PASS("idle", idle, &shape_maybe)),
};
#undef THIS

static const struct shape pids_shape = {
    OBJECT_OF(struct maybe, {"limit", &shape_maybe, 0, CLASS_ADJUST, OPTIONAL}),
};

#define THIS struct interface_priority
static const struct shape interface_priority_shape = {
    OBJECT_OF(THIS, PASS_REQUIRED("name", name, &shape_string),
              PASS_REQUIRED("priority", priority, &shape_u32)),
};
#undef THIS

#define THIS struct network_resources
static const struct shape network_shape = {
    OBJECT_OF(THIS, PASS("classID", class_id, &shape_u32),
              PASS("priorities", priorities, LIST_OF(&interface_priority_shape))),
};
#undef THIS

#define THIS struct rdma_limit
static const struct shape rdma_shape = {
    OBJECT_OF(THIS, PASS("hcaHandles", hca_handles, MAYBE_BETWEEN(0, UINT32_MAX)),
              PASS("hcaObjects", hca_objects, MAYBE_BETWEEN(0, UINT32_MAX))),
};
#undef THIS

#define THIS struct device_weight
static const struct shape device_weight_shape = {
    OBJECT_OF(THIS, PASS_REQUIRED("major", major, &shape_u32), PASS_REQUIRED("minor", minor, &shape_u32),
              PASS("weight", weight, MAYBE_BETWEEN(0, UINT16_MAX)),
              PASS("leafWeight", leaf_weight, MAYBE_BETWEEN(0, UINT16_MAX))),
};
#undef THIS

#define THIS struct device_rate
static const struct shape device_rate_shape = {
    OBJECT_OF(THIS, PASS_REQUIRED("major", major, &shape_u32), PASS_REQUIRED("minor", minor, &shape_u32),
              PASS("rate", rate, &shape_u64)),
};
#undef THIS

#define THIS struct block_io_resources
static const struct shape block_io_shape = {
    OBJECT_OF(THIS, PASS("weight", weight, MAYBE_BETWEEN(0, UINT16_MAX)),
              PASS("leafWeight", leaf_weight, MAYBE_BETWEEN(0, UINT16_MAX)),
              PASS("weightDevice", device_weights, LIST_OF(&device_weight_shape)),
              PASS("throttleReadBpsDevice", throttles[THROTTLE_READ_BPS], LIST_OF(&device_rate_shape)),
              PASS("throttleWriteBpsDevice", throttles[THROTTLE_WRITE_BPS], LIST_OF(&device_rate_shape)),
              PASS("throttleReadIOPSDevice", throttles[THROTTLE_READ_IOPS], LIST_OF(&device_rate_shape)),
              PASS("throttleWriteIOPSDevice", throttles[THROTTLE_WRITE_IOPS], LIST_OF(&device_rate_shape))),
};
#undef THIS

#define THIS struct hugepage_limit
static const struct shape hugepage_limit_shape = {
    OBJECT_OF(THIS, PASS_REQUIRED("pageSize", page_size, &shape_string),
              PASS_REQUIRED("limit", limit, &shape_u64)),
    .finish = finish_hugepage_limit,
};
#undef THIS

#define THIS struct resources
const struct shape resources_shape = {
    OBJECT_OF(THIS, ADJUST("devices", devices, LIST_OF(&device_rule_shape)),
              ADJUST("memory", memory, &memory_shape), ADJUST("cpu", cpu, &cpu_shape),
              ADJUST("pids", pids, &pids_shape), PASS("blockIO", block_io, &block_io_shape),
              PASS("hugepageLimits", hugepage_limits, LIST_OF(&hugepage_limit_shape)),
              ADJUST("unified", unified, &shape_pairs), PASS("network", network, &network_shape),
              PASS("rdma", rdma, MAP_OF(&rdma_shape))),
    .finish = finish_resources,
};
#undef THIS
