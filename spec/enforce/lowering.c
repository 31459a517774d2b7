/* Compares requested limits with granted ones, leaving out the defaults that engines send by themselves. */
#include "spec/enforce/lowering.h"

#include "base/text.h"

#include <linux/capability.h>
#include <string.h>

/* The values that engines send when the user has set no limit. Lowering these deserves no warning. */
enum {
    PODMAN_PIDS = 2048,
    CRIO_PIDS = 1024,
    CTR_OPEN_FILES = 1024,
    ENGINE_OPEN_FILES = 1 << 20,   /* engines' defaults are this or more */
    ENGINE_TMPFS_BYTES = 64 << 20, /* engines' defaults are this or a little less */
};

static const struct {
    enum limit limit;
    const char *subject, *unified;
} cgroup_limits[] = {
    {LIMIT_MEMORY, "the memory limit", "memory.max"},
    {LIMIT_CPUS, "the CPU limit", "cpu.max"},
    {LIMIT_PIDS, "the pids limit", "pids.max"},
};

/* Returns thousandths of a CPU, rounded up. */
static uint64_t quota_as_cpus(int64_t quota, int64_t period)
{
    const uint64_t each = period > 0 ? (uint64_t)period : DEFAULT_CPU_PERIOD;

    return quota <= 0 ? 0 : quota > INT64_MAX / 1000 ? INT64_MAX : ((uint64_t)quota * 1000 + each - 1) / each;
}

/* Returns the requested amount in the limit's own unit, or 0 for "no limit". Engines send "no limit" by
 * default, so it is taken as a request for the profile's limit. */
static uint64_t amount_asked(struct arena *arena, const struct resources *resources, enum limit limit,
                             const char *unified)
{
    const char *text = pairs_find(resources->unified, unified);
    int64_t number = limit == LIMIT_MEMORY ? resources->memory.limit.value
                     : limit == LIMIT_PIDS ? resources->pids.value
                                           : resources->cpu.quota.value;
    int64_t period = resources->cpu.period.value;
    char *rest = text ? arena_strdup(arena, text) : NULL;
    int64_t written = 0;

    if (rest && number_parse_i64(strsep(&rest, " "), &written)) {
        number = written;
        if (!rest || !number_parse_i64(rest, &period))
            period = 0;
    }
    return limit == LIMIT_CPUS ? quota_as_cpus(number, period) : number > 0 ? (uint64_t)number : 0;
}

static bool is_engine_default(const struct config *config, enum limit limit, uint64_t amount)
{
    const char *engine = pairs_find(config->annotations, "io.container.manager");

    return limit == LIMIT_PIDS && ((text_equal(engine, "libpod") && amount == PODMAN_PIDS) ||
                                   (text_equal(engine, "cri-o") && amount == CRIO_PIDS));
}

static void note(struct enforcement *e, string_list *notes, const char *subject, enum limit limit,
                 uint64_t asked, uint64_t given)
{
    if (asked > given)
        LIST_PUSH(e->arena, *notes,
                  arena_format(e->arena, "%s from %s to %s (%s)", subject, limit_format(limit, asked).text,
                               limit_format(limit, given).text, limit_key(limit)->name));
}

/* By default Docker and podman ask for as much swap as memory, so that amount is not taken as the user's
 * request. */
static bool asks_for_swap(const struct memory_resources *asked)
{
    const int64_t swap =
        asked->limit.value > 0 && asked->swap.value > 0 ? asked->swap.value - asked->limit.value : 0;

    return swap > 0 && swap != asked->limit.value;
}

/* An rlimit that equals runcage's own is skipped: the engine merely passed on the limit that it runs
 * under. */
static void note_rlimits(struct enforcement *e, const struct process_config *asked, string_list *notes)
{
    FOR_EACH (limit, asked->rlimits) {
        if (limit->hard == e->facts->hard_limits[limit->resource])
            continue;
        if (limit->resource == RLIMIT_NOFILE && limit->hard != CTR_OPEN_FILES &&
            limit->hard < ENGINE_OPEN_FILES)
            note(e, notes, "the open files limit", LIMIT_OPEN_FILES, limit->hard,
                 e->plan->limits[LIMIT_OPEN_FILES]);
        if (limit->resource == RLIMIT_FSIZE && limit->hard != RLIM_INFINITY)
            note(e, notes, "the file size limit", LIMIT_SCRATCH, limit->hard, e->plan->limits[LIMIT_SCRATCH]);
        if (limit->resource == RLIMIT_CORE && limit->hard > 0)
            LIST_PUSH(e->arena, *notes, "the size of core dumps to 0 (enforce)");
    }
}

/* Returns 0 unless the mount is a tmpfs with a size in bytes, or the engine's bind of /dev/shm. */
static uint64_t tmpfs_size(const struct enforcement *e, const struct mount *mount)
{
    const char *text = mount_data_find(&mount->options, "size");
    uint64_t size = 0;

    if (mount->options.bind)
        return text_equal(mount->destination, "/dev/shm") ? e->facts->sources.items[mount->fact].self.capacity
                                                          : 0;
    return text && quantity_parse(text, UNIT_BYTES, &size) ? size : 0;
}

static void note_tmpfs_sizes(struct enforcement *e, const struct config *asked, string_list *notes)
{
    FOR_EACH (mount, asked->mounts) {
        const uint64_t size = tmpfs_size(e, mount);
        const struct mount *given =
            size > ENGINE_TMPFS_BYTES ? config_mount_at(e->config, mount->destination) : NULL;

        if (given && !given->options.bind)
            note(e, notes, arena_format(e->arena, "the size of %.100s", mount->destination), LIMIT_SCRATCH,
                 size, e->plan->limits[LIMIT_SCRATCH]);
    }
}

/* Losing a capability of the engine's default set deserves no warning, because the user did not ask for it.
 * Docker and containerd grant three more than podman does, unless podman is configured to grant their set. */
static void note_capabilities(struct enforcement *e, const struct config *config, string_list *notes)
{
    const uint64_t common = CAPABILITY(CAP_CHOWN) | CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_FOWNER) |
                            CAPABILITY(CAP_FSETID) | CAPABILITY(CAP_KILL) | CAPABILITY(CAP_NET_BIND_SERVICE) |
                            CAPABILITY(CAP_SETFCAP) | CAPABILITY(CAP_SETGID) | CAPABILITY(CAP_SETPCAP) |
                            CAPABILITY(CAP_SETUID) | CAPABILITY(CAP_SYS_CHROOT);
    const uint64_t dockers = CAPABILITY(CAP_AUDIT_WRITE) | CAPABILITY(CAP_MKNOD) | CAPABILITY(CAP_NET_RAW);
    const struct capabilities *sets = &config->process->capabilities;
    const uint64_t asked =
        sets->bounding | sets->effective | sets->inheritable | sets->permitted | sets->ambient;
    const bool is_podman = text_equal(pairs_find(config->annotations, "io.container.manager"), "libpod");
    const uint64_t unasked = is_podman && (asked & dockers) != dockers ? common : common | dockers;
    const uint64_t missed = asked & ~unasked & ~e->profile->capabilities;

    if (missed)
        LIST_PUSH(e->arena, *notes,
                  arena_format(e->arena, "the capabilities to leave out %s (capabilities)",
                               strings_join(e->arena, capability_names(e->arena, missed), " ")));
}

void note_lowered_limits(struct enforcement *e, const struct config *asked)
{
    struct resources *requested = arena_alloc(e->arena, 1, sizeof *requested);
    string_list notes = {0};

    *requested = (struct resources){
        .memory = {.limit = asked->resources.memory.limit, .swap = asked->resources.memory.swap},
        .cpu = {.quota = asked->resources.cpu.quota, .period = asked->resources.cpu.period},
        .pids = asked->resources.pids,
        .unified = asked->resources.unified};
    e->plan->requested = requested;
    FOR_EACH_IN_ARRAY (row, cgroup_limits) {
        const uint64_t amount = amount_asked(e->arena, requested, row->limit, row->unified);

        if (!is_engine_default(asked, row->limit, amount))
            note(e, &notes, row->subject, row->limit, amount, e->plan->limits[row->limit]);
    }
    if (asks_for_swap(&asked->resources.memory))
        LIST_PUSH(e->arena, notes, "swap to none (limits.memory)");
    note_rlimits(e, asked->process, &notes);
    note_tmpfs_sizes(e, asked, &notes);
    note_capabilities(e, asked, &notes);
    if (notes.count > 0 && !e->plan->idle)
        LIST_PUSH(e->arena, e->verdict->plan.process.notices,
                  arena_format(e->arena, "lowered %s", strings_join(e->arena, notes, ", ")));
}

/* Engines resend all of a container's limits when one changes, so a value that `create` was already sent is
 * no new demand. A plan saved by an older release lacks those values, and its updates are clamped and never
 * refused. */
bool check_update_within_profile(struct enforcement *e)
{
    if (!e->plan->requested)
        return true;
    FOR_EACH_IN_ARRAY (row, cgroup_limits) {
        const enum limit limit = row->limit;
        const uint64_t amount = amount_asked(e->arena, &e->config->resources, limit, row->unified);
        const uint64_t cap = e->plan->limits[limit];

        if (amount > cap && amount != amount_asked(e->arena, e->plan->requested, limit, row->unified) &&
            !is_engine_default(e->config, limit, amount))
            return refuse(e, cap < e->profile->limits[limit] ? "annotations" : limit_key(limit)->name,
                          "the update sets %s to %s, above the %s %s", row->subject,
                          limit_format(limit, amount).text,
                          cap < e->profile->limits[limit] ? "annotation's" : "profile's",
                          limit_format(limit, cap).text);
    }

    /* The swap limit includes memory. A value within the memory cap may just be left over from before the
     * update. */
    const struct memory_resources *memory = &e->config->resources.memory;
    return !asks_for_swap(memory) || (uint64_t)memory->swap.value <= e->plan->limits[LIMIT_MEMORY] ||
           memory->swap.value == e->plan->requested->memory.swap.value ||
           refuse(e, "enforce", "the update sets swap, and a container has none");
}
