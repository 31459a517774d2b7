/* Writes limits to the files of cgroup v2. The OCI specification's fields are modelled on v1, so some need
 * converting. */
#include "libcontainer-c/linux/cgroup_files.h"

#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

static bool has_word(struct arena *arena, const char *list, const char *word)
{
    return strstr(arena_format(arena, " %.*s ", (int)strcspn(list, "\n"), list),
                  arena_format(arena, " %s ", word)) != NULL;
}

/* Enables every available controller for the children of `path` and of each ancestor. Failures are ignored
 * here, and show later if a limit needs that controller's file. */
static bool enable_for_children(struct arena *arena, const char *mount, const char *path, struct error *err)
{
    const char *control = path_resolve(arena, path, "cgroup.subtree_control");
    struct bytes available;
    struct bytes enabled;

    if (!text_equal(path, mount) && !enable_for_children(arena, mount, path_parent(arena, path), err))
        return false;
    if (!file_read(arena, AT_FDCWD, path_resolve(arena, path, "cgroup.controllers"), 4096, &available, err) ||
        !file_read(arena, AT_FDCWD, control, 4096, &enabled, err))
        return false;

    /* The memory controller goes first. If it is refused, the cgroup holds processes. Enabling a threaded
     * controller such as cpu would then succeed, and make the children "domain invalid", unable to take any
     * process. */
    if (has_word(arena, available.data, "memory") && !has_word(arena, enabled.data, "memory") &&
        !file_set(AT_FDCWD, control, "+memory", err))
        return true;
    for (const char *name; (name = strsep(&available.data, " \n"));)
        if (*name && !has_word(arena, enabled.data, name) &&
            !file_set(AT_FDCWD, control, arena_format(arena, "+%s", name), err))
            continue;
    return true;
}

bool cgroup_v2_enable_controllers(const struct cgroup_directory *directory, struct error *err)
{
    OWNED_ARENA arena = {0};

    return enable_for_children(&arena, directory->mount, path_parent(&arena, directory->path), err);
}

static bool limit_swap(const struct cgroup *cgroup, const struct memory_resources *memory, struct error *err)
{
    if (memory->swap.value <= 0)
        return cgroup_write_limit(cgroup, "memory.swap.max", memory->swap, err) || err->code == ENOENT;
    if (memory->limit.value < 0)
        return cgroup_write_given(cgroup, "memory.swap.max", memory->swap, err);
    if (memory->limit.value == 0 || memory->swap.value < memory->limit.value)
        return fail(
            err, "linux.resources.memory.swap counts memory too, so it needs a memory limit at or below it");
    return cgroup_write(cgroup, "memory.swap.max", err, "%" PRId64,
                        memory->swap.value - memory->limit.value) ||
           (err->code == ENOENT && cgroup_check_swap_is_moot(err));
}

/* Converts as runc does, so that 2, 1024 and 262144 shares become weights of 1, 100 and 10000. The two power
 * series compute log2 and exp, so that no start has to load libm. */
static int64_t weight_from_shares(int64_t shares)
{
    static const double ln2 = 0.6931471805599453;
    static const double ln10 = 2.302585092994046;
    const int64_t bounded = MAX(2, MIN(shares, 262144));
    const int whole_bits = 63 - __builtin_clzll((uint64_t)bounded);
    const double mantissa = (double)bounded / (double)(1 << whole_bits);
    const double ratio = (mantissa - 1) / (mantissa + 1);
    double bits = whole_bits;
    double term = ratio;
    double weight = 1;

    for (int n = 1; n < 40; n += 2) {
        bits += 2 * term / n / ln2;
        term *= ratio * ratio;
    }

    const double exponent = ((bits * bits + 125 * bits) / 612 - 7.0 / 34) * ln10;
    term = 1;
    for (int n = 1; n < 60; n++) {
        term *= exponent / n;
        weight += term;
    }
    return (int64_t)(weight + 1 - 1e-7);
}

static bool limit_cpu(const struct cgroup *cgroup, const struct cpu_resources *cpu, struct error *err)
{
    const int64_t period = cpu->period.value > 0 ? cpu->period.value : DEFAULT_CPU_PERIOD;

    if (cpu->realtime_runtime.value || cpu->realtime_period.value)
        return fail(err, "linux.resources.cpu: cgroup v2 has no realtime limits");
    if (!cgroup_write_resettable(cgroup, "cpu.idle", cpu->idle, err))
        return false;
    if (cpu->shares.value && !cpu->idle.value &&
        !cgroup_write(cgroup, "cpu.weight", err, "%" PRId64, weight_from_shares(cpu->shares.value)))
        return false;

    /* The kernel rejects a burst above the quota. So the burst is tried before the quota is written, and
     * again afterwards if that failed. */
    const bool burst_set = cgroup_write_resettable(cgroup, "cpu.max.burst", cpu->burst, err);
    if (cpu->quota.value > 0 &&
        !cgroup_write(cgroup, "cpu.max", err, "%" PRId64 " %" PRId64, cpu->quota.value, period))
        return false;
    if ((cpu->quota.value < 0 || (cpu->quota.value == 0 && cpu->period.value > 0)) &&
        !cgroup_write(cgroup, "cpu.max", err, "max %" PRId64, period))
        return false;
    return burst_set || cgroup_write_resettable(cgroup, "cpu.max.burst", cpu->burst, err);
}

/* BFQ keeps v1's scale of 10 to 1000; io.weight runs from 1 to 10000. */
static bool write_io_weight(const struct cgroup *cgroup, const char *device, int64_t weight,
                            struct error *err)
{
    if (weight == 0)
        return true;
    if (cgroup_has_file(cgroup, "io.bfq.weight"))
        return cgroup_write(cgroup, "io.bfq.weight", err, "%s%" PRId64, device, weight);
    return cgroup_write(cgroup, "io.weight", err, "%s%" PRId64, device, 1 + (weight - 10) * 9999 / 990);
}

static bool limit_block_io(const struct cgroup *cgroup, const struct block_io_resources *io,
                           struct error *err)
{
    static const char *const throttle_keys[THROTTLES] = {"rbps", "wbps", "riops", "wiops"};
    OWNED_ARENA arena = {0};

    FOR_EACH (device, io->device_weights)
        if (!write_io_weight(cgroup, arena_format(&arena, "%u:%u ", device->major, device->minor),
                             device->weight.value, err))
            return false;
    for (enum throttle throttle = 0; throttle < THROTTLES; throttle++)
        FOR_EACH (device, io->throttles[throttle])
            if (!cgroup_write(cgroup, "io.max", err, "%u:%u %s=%s", device->major, device->minor,
                              throttle_keys[throttle],
                              device->rate ? arena_format(&arena, "%" PRIu64, device->rate) : "max"))
                return false;
    return write_io_weight(cgroup, "", io->weight.value, err);
}

static bool write_other_files(const struct cgroup *cgroup, const struct resources *resources,
                              struct error *err)
{
    OWNED_ARENA arena = {0};

    FOR_EACH (pages, resources->hugepage_limits)
        if (!cgroup_write(cgroup, arena_format(&arena, "hugetlb.%s.max", pages->page_size), err, "%" PRIu64,
                          pages->limit))
            return false;

    /* The kernel accepts only one line per write. */
    FOR_EACH (entry, resources->unified) {
        char *rest = arena_strdup(&arena, entry->value);

        for (const char *line; (line = strsep(&rest, "\n"));)
            if (*line && !cgroup_write(cgroup, entry->key, err, "%s", line))
                return false;
    }
    return true;
}

bool cgroup_v2_limit(const struct cgroup *cgroup, const struct resources *resources, struct error *err)
{
    if (resources->network.class_id != 0 || resources->network.priorities.count > 0)
        return fail(err, "linux.resources.network needs a host with cgroup v1");
    return cgroup_write_limit(cgroup, "memory.max", resources->memory.limit, err) &&
           limit_swap(cgroup, &resources->memory, err) &&
           cgroup_write_limit(cgroup, "memory.low", resources->memory.reservation, err) &&
           limit_cpu(cgroup, &resources->cpu, err) && limit_block_io(cgroup, &resources->block_io, err) &&
           write_other_files(cgroup, resources, err);
}
