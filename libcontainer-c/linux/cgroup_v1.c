/* Writes limits to the files of cgroup v1. */
#include "libcontainer-c/linux/cgroup_files.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/number.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* A new cpuset has no CPUs or memory nodes, and refuses processes. It is filled from its parent, which may
 * itself need filling first. */
static bool inherit(struct arena *arena, const char *path, const char *file, struct bytes *value,
                    struct error *err)
{
    const char *own = path_resolve(arena, path, file);

    if (!file_read(arena, AT_FDCWD, own, 65536, value, err))
        return false;
    return value->length > 1 || (inherit(arena, path_parent(arena, path), file, value, err) &&
                                 file_set(AT_FDCWD, own, value->data, err));
}

bool cgroup_v1_inherit_cpuset(const char *path, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct bytes value;

    return inherit(&arena, path, "cpuset.cpus", &value, err) &&
           inherit(&arena, path, "cpuset.mems", &value, err);
}

static bool limit_swap(const struct cgroup *cgroup, const struct memory_resources *memory, struct error *err)
{
    if (cgroup_write_given(cgroup, "memory.memsw.limit_in_bytes", memory->swap, err))
        return true;
    if (err->code != ENOENT)
        return false;

    /* The kernel does not account for swap. A request for no swap at all can still be met by setting
     * swappiness to 0. */
    if (memory->swap.value == memory->limit.value)
        return cgroup_write(cgroup, "memory.swappiness", err, "0");
    return memory->swap.value < 0 || cgroup_check_swap_is_moot(err);
}

static bool limit_memory(const struct cgroup *cgroup, const struct memory_resources *memory,
                         struct error *err)
{
    const bool has_swappiness = memory->swappiness.set && memory->swappiness.value >= 0;

    /* The kernel rejects a memory limit above the memory-plus-swap limit. So when both are raised, the second
     * is written first. */
    const bool limited = cgroup_write_given(cgroup, "memory.limit_in_bytes", memory->limit, err) ||
                         (err->code == EINVAL && limit_swap(cgroup, memory, err) &&
                          cgroup_write_given(cgroup, "memory.limit_in_bytes", memory->limit, err));

    return limited && limit_swap(cgroup, memory, err) &&
           cgroup_write_given(cgroup, "memory.kmem.tcp.limit_in_bytes", memory->kernel_tcp, err) &&
           cgroup_write_given(cgroup, "memory.soft_limit_in_bytes", memory->reservation, err) &&
           (!has_swappiness ||
            cgroup_write(cgroup, "memory.swappiness", err, "%" PRId64, memory->swappiness.value)) &&
           (!memory->disable_oom_killer || cgroup_write(cgroup, "memory.oom_control", err, "1"));
}

static bool read_signed(struct arena *arena, const char *directory, const char *file, int64_t *value)
{
    struct bytes text;
    struct error err;

    return file_read(arena, AT_FDCWD, path_resolve(arena, directory, file), 64, &text, &err) &&
           number_parse_i64(strsep(&text.data, "\n"), value);
}

/* v1 rejects a quota above an ancestor's, as when a pod is allowed less than the profile. Returns the
 * ancestors' lowest quota, scaled to this cgroup's period, or 0 if none is lower than the requested one. */
static int64_t quota_of_ancestors(const struct cgroup *cgroup, const struct cpu_resources *cpu)
{
    OWNED_ARENA arena = {0};
    const char *path = path_parent(&arena, cgroup_directory_of(cgroup, "cpu")->path);
    const int64_t own_period = cpu->period.value > 0 ? cpu->period.value : DEFAULT_CPU_PERIOD;
    int64_t quota = 0;
    int64_t period = 0;

    /* The same kernel rule means that the nearest ancestor with a quota has the lowest. */
    for (; read_signed(&arena, path, "cpu.cfs_quota_us", &quota); path = path_parent(&arena, path))
        if (quota > 0 && read_signed(&arena, path, "cpu.cfs_period_us", &period) && period > 0)
            break;

    const int64_t scaled =
        quota > 0 && period > 0 ? (int64_t)((double)quota * (double)own_period / (double)period) : 0;
    return scaled < cpu->quota.value ? scaled : 0;
}

static bool limit_quota(const struct cgroup *cgroup, const struct cpu_resources *cpu, struct error *err)
{
    if (cgroup_write_given(cgroup, "cpu.cfs_quota_us", cpu->quota, err))
        return true;

    const int64_t lower = err->code == EINVAL ? quota_of_ancestors(cgroup, cpu) : 0;
    if (lower > 0 && cpu->above_parent == QUOTA_FAILS)
        return fail_within(err, "the CPU quota is above the parent cgroup's");
    if (lower > 0 && cpu->above_parent == QUOTA_YIELDS_WITH_NOTICE)
        log_notice("lowered the CPU quota from %" PRId64 " to %" PRId64 ", the parent cgroup's",
                   cpu->quota.value, lower);
    return lower > 0 && cgroup_write_given(cgroup, "cpu.cfs_quota_us", SOME(lower), err);
}

static bool limit_cpu(const struct cgroup *cgroup, const struct cpu_resources *cpu, struct error *err)
{
    /* The kernel would silently clamp a value outside this range. */
    if (cpu->shares.value == 1 || cpu->shares.value > 262144)
        return fail(err, "CPU shares must be from 2 to 262144");

    /* The kernel rejects a burst above the quota. So the burst is tried before the quota is written, and
     * again afterwards if that failed. */
    const bool burst_set = cgroup_write_resettable(cgroup, "cpu.cfs_burst_us", cpu->burst, err);
    return cgroup_write_resettable(cgroup, "cpu.idle", cpu->idle, err) &&
           (cpu->idle.value || cgroup_write_given(cgroup, "cpu.shares", cpu->shares, err)) &&
           cgroup_write_given(cgroup, "cpu.cfs_period_us", cpu->period, err) &&
           limit_quota(cgroup, cpu, err) &&
           (burst_set || cgroup_write_resettable(cgroup, "cpu.cfs_burst_us", cpu->burst, err)) &&
           cgroup_write_given(cgroup, "cpu.rt_period_us", cpu->realtime_period, err) &&
           cgroup_write_given(cgroup, "cpu.rt_runtime_us", cpu->realtime_runtime, err);
}

static bool limit_block_io(const struct cgroup *cgroup, const struct block_io_resources *io,
                           struct error *err)
{
    static const char *const throttle_files[THROTTLES] = {
        "blkio.throttle.read_bps_device",
        "blkio.throttle.write_bps_device",
        "blkio.throttle.read_iops_device",
        "blkio.throttle.write_iops_device",
    };
    const bool weighs = io->weight.value != 0 || io->device_weights.count > 0;
    const bool bfq = weighs && !cgroup_has_file(cgroup, "blkio.weight");

    FOR_EACH (device, io->device_weights) {
        if (device->weight.value &&
            !cgroup_write(cgroup, bfq ? "blkio.bfq.weight_device" : "blkio.weight_device", err,
                          "%u:%u %" PRId64, device->major, device->minor, device->weight.value))
            return false;
        if (device->leaf_weight.value &&
            !cgroup_write(cgroup, "blkio.leaf_weight_device", err, "%u:%u %" PRId64, device->major,
                          device->minor, device->leaf_weight.value))
            return false;
    }
    for (enum throttle throttle = 0; throttle < THROTTLES; throttle++)
        FOR_EACH (device, io->throttles[throttle])
            if (!cgroup_write(cgroup, throttle_files[throttle], err, "%u:%u %" PRIu64, device->major,
                              device->minor, device->rate))
                return false;
    return cgroup_write_given(cgroup, bfq ? "blkio.bfq.weight" : "blkio.weight", io->weight, err) &&
           cgroup_write_given(cgroup, "blkio.leaf_weight", io->leaf_weight, err);
}

static bool write_device_line(int file, const char *line, struct error *err)
{
    return fd_write_all(file, line, strlen(line)) || fail_errno(err, "set the device rule \"%s\"", line);
}

static bool write_device_rule(int file, const struct device_rule *rule, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *major = rule->major.set ? arena_format(&arena, "%" PRId64, rule->major.value) : "*";
    const char *minor = rule->minor.set ? arena_format(&arena, "%" PRId64, rule->minor.value) : "*";

    /* The kernel reads "a" as all devices and all access, whatever follows it. A narrower rule for both types
     * is written as two lines. */
    if (rule->type == 0 && !rule->major.set && !rule->minor.set && strlen(rule->access) == 3)
        return write_device_line(file, "a", err);
    return (rule->type == S_IFBLK ||
            write_device_line(file, arena_format(&arena, "c %s:%s %s", major, minor, rule->access), err)) &&
           (rule->type == S_IFCHR ||
            write_device_line(file, arena_format(&arena, "b %s:%s %s", major, minor, rule->access), err));
}

bool cgroup_v1_limit_devices(const struct cgroup *cgroup, device_rule_list rules, struct error *err)
{
    OWNED_FD denied = cgroup_open_to_write(cgroup, "devices.deny", err);
    OWNED_FD allowed = denied < 0 ? -1 : cgroup_open_to_write(cgroup, "devices.allow", err);

    if (allowed < 0 || !write_device_line(denied, "a", err))
        return false;
    FOR_EACH (rule, rules)
        if (!write_device_rule(rule->allow ? allowed : denied, rule, err))
            return false;
    return true;
}

static bool limit_network(const struct cgroup *cgroup, const struct network_resources *network,
                          struct error *err)
{
    FOR_EACH (interface, network->priorities)
        if (!cgroup_write(cgroup, "net_prio.ifpriomap", err, "%s %u", interface->name, interface->priority))
            return false;
    return cgroup_write_given(cgroup, "net_cls.classid", SOME(network->class_id), err);
}

bool cgroup_v1_limit(const struct cgroup *cgroup, const struct resources *resources, struct error *err)
{
    OWNED_ARENA arena = {0};

    if (resources->unified.count > 0)
        return fail(err, "linux.resources.unified needs a host with cgroup v2");
    FOR_EACH (pages, resources->hugepage_limits)
        if (!cgroup_write(cgroup, arena_format(&arena, "hugetlb.%s.limit_in_bytes", pages->page_size), err,
                          "%" PRIu64, pages->limit))
            return false;
    return limit_memory(cgroup, &resources->memory, err) && limit_cpu(cgroup, &resources->cpu, err) &&
           limit_block_io(cgroup, &resources->block_io, err) &&
           limit_network(cgroup, &resources->network, err);
}
