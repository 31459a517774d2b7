/* Rules for cgroup limits and the OOM score. Each limit becomes the lower of the bundle's and the
 * profile's. */
#include "spec/enforce/rules.h"

#include "base/text.h"

#include <string.h>
#include <sys/param.h>

static bool is_limited(struct maybe limit)
{
    return limit.set && limit.value > 0;
}

static void decide_limit(struct enforcement *e, enum limit limit, const char *subject, bool had_one)
{
    decide(e, had_one ? "clamped" : "set", subject, NULL, limit_key(limit)->name,
           arena_format(e->arena, "to %s", limit_format(limit, e->plan->limits[limit]).text));
}

static void clamp(struct enforcement *e, enum limit limit, const char *subject, struct maybe *given)
{
    uint64_t *in_force = &e->plan->limits[limit];

    if (is_limited(*given) && (uint64_t)given->value <= *in_force) {
        *in_force = (uint64_t)given->value;
    } else if (*in_force != NO_LIMIT) {
        decide_limit(e, limit, subject, is_limited(*given));
        *given = SOME((int64_t)*in_force);
    }
}

static void clamp_memory(struct enforcement *e)
{
    struct memory_resources *memory = &e->config->resources.memory;

    clamp(e, LIMIT_MEMORY, "memory limit", &memory->limit);
    if (memory->disable_oom_killer)
        decide(e, "dropped", "disableOOMKiller", NULL, "limits.memory", NULL);
    memory->disable_oom_killer = false;
    if (!is_limited(memory->limit))
        return;

    /* The specification's swap limit counts memory and swap together. */
    if (!memory->swap.set || memory->swap.value != memory->limit.value || memory->swappiness.value > 0) {
        decide(e, "set", "swap", NULL, "limits.memory", "to none");
        memory->swap = memory->limit;
        memory->swappiness = (struct maybe){0};
    }

    /* cgroup v1 does not count socket buffers towards the memory limit, so they need a limit of their own. */
    if (!is_limited(memory->kernel_tcp) || memory->kernel_tcp.value > memory->limit.value) {
        decide_limit(e, LIMIT_MEMORY, "TCP buffer limit", is_limited(memory->kernel_tcp));
        memory->kernel_tcp = memory->limit;
    }
    if (memory->reservation.value < 0 || memory->reservation.value > memory->limit.value) {
        decide_limit(e, LIMIT_MEMORY, "memory reservation", true);
        memory->reservation = memory->limit;
    }
}

static void clamp_cpu(struct enforcement *e)
{
    struct cpu_resources *cpu = &e->config->resources.cpu;
    uint64_t *in_force = &e->plan->limits[LIMIT_CPUS];
    const uint64_t period = is_limited(cpu->period) ? (uint64_t)cpu->period.value : DEFAULT_CPU_PERIOD;

    cpu->above_parent = is_limited(cpu->quota) ? QUOTA_YIELDS_WITH_NOTICE : QUOTA_YIELDS;
    if (*in_force == NO_LIMIT)
        return;
    if (is_limited(cpu->burst)) {
        decide(e, "dropped", "CPU burst", NULL, "limits.cpus", NULL);
        cpu->burst = (struct maybe){0};
    }
    if (is_limited(cpu->quota) && (uint64_t)cpu->quota.value <= *in_force * period / 1000) {
        *in_force = ((uint64_t)cpu->quota.value * 1000 + period - 1) / period;
        return;
    }
    decide_limit(e, LIMIT_CPUS, "CPU quota", is_limited(cpu->quota));
    cpu->period = SOME(DEFAULT_CPU_PERIOD);
    cpu->quota = SOME((int64_t)(*in_force * DEFAULT_CPU_PERIOD / 1000));
}

static bool number_is_within(const char *text, uint64_t most, int64_t *number)
{
    return number_parse_i64(text, number) && *number > 0 && (uint64_t)*number <= most;
}

static void tighten(struct maybe *limit, int64_t number)
{
    *limit = SOME(is_limited(*limit) ? MIN(limit->value, number) : number);
}

static bool fold_cpu_max(struct enforcement *e, const char *value)
{
    const char *space = strchr(value, ' ');
    struct cpu_resources *cpu = &e->config->resources.cpu;
    const uint64_t cpus = e->plan->limits[LIMIT_CPUS];
    int64_t period = DEFAULT_CPU_PERIOD;
    int64_t quota = 0;

    if (space && !number_is_within(space + 1, 1000000, &period))
        return false;
    if (!number_is_within(arena_strndup(e->arena, value, strcspn(value, " ")),
                          cpus == NO_LIMIT ? cpus : cpus * (uint64_t)period / 1000, &quota))
        return false;
    cpu->quota = SOME(quota);
    cpu->period = SOME(period);
    return true;
}

/* Moves a `unified` entry that tightens one of the profile's limits into the typed field, so that each limit
 * has a single source. Returns false for any other entry. */
static bool fold_unified(struct enforcement *e, const struct pair *entry)
{
    struct resources *resources = &e->config->resources;
    int64_t number = 0;

    if (text_equal(entry->key, "memory.max") &&
        number_is_within(entry->value, e->plan->limits[LIMIT_MEMORY], &number))
        tighten(&resources->memory.limit, number);
    else if (text_equal(entry->key, "pids.max") &&
             number_is_within(entry->value, e->plan->limits[LIMIT_PIDS], &number))
        tighten(&resources->pids, number);
    else
        return text_equal(entry->key, "cpu.max") && fold_cpu_max(e, entry->value);
    return true;
}

/* The kubelet sets memory.oom.group to 1, which makes the kernel kill the whole cgroup at once. The entry is
 * kept only if it agrees with the profile's outOfMemory. */
static void filter_oom_group(struct enforcement *e, const struct pair *entry, pair_list *kept)
{
    if (text_equal(entry->value, plan_kernel_kills_one_process(e->plan) ? "0" : "1"))
        LIST_PUSH(e->arena, *kept, *entry);
    else
        decide(e, "dropped", "unified", entry->key, "outOfMemory", NULL);
}

static void filter_unified(struct enforcement *e)
{
    static const char *const harmless[] = {
        "cpu.weight", "cpu.idle",      "cpuset.cpus", "cpuset.mems",   "memory.high",
        "io.weight",  "io.bfq.weight", "io.max",      "hugetlb.*.max",
    };
    pair_list kept = {0};

    FOR_EACH (entry, e->config->resources.unified) {
        const char *key = text_starts_with(entry->key, "memory.") ? "limits.memory"
                          : text_starts_with(entry->key, "cpu.")  ? "limits.cpus"
                          : text_starts_with(entry->key, "pids.") ? "limits.pids"
                                                                  : "enforce";

        if (text_equal(entry->key, "memory.oom.group"))
            filter_oom_group(e, entry, &kept);
        else if (strings_match(STRINGS_OF(harmless), entry->key, 0))
            LIST_PUSH(e->arena, kept, *entry);
        else if (fold_unified(e, entry))
            decide(e, "replaced", "unified", entry->key, key, "by the typed field");
        else
            decide(e, "dropped", "unified", entry->key, key, "it could lift a limit");
    }
    e->config->resources.unified = kept;
}

/* The container ends when its init dies, and init is often just `sleep`. When memory is taken up by files or
 * by many small processes, the OOM killer could pick init as the largest process. So an exec's processes get
 * a higher score, and init's score must leave room above it. */
static void prefer_execs_as_victims(struct enforcement *e, struct maybe *score)
{
    enum { MAX_SCORE = 1000, MAX_INIT_SCORE = MAX_SCORE - OOM_EXEC_BIAS };
    const int64_t asked = score->set ? score->value : e->facts->oom_score_adj;
    const int64_t given = e->facts->started ? MIN(asked + OOM_EXEC_BIAS, MAX_SCORE)
                                            : MAX(MIN(asked, MAX_INIT_SCORE), e->facts->oom_score_adj);

    if (given == asked)
        return;
    decide(e, "set", "oomScoreAdj", NULL, "outOfMemory", arena_format(e->arena, "to %d", (int)given));
    *score = SOME(given);
}

/* A workload must not be better protected from the OOM killer than the engine that started it. */
void enforce_oom_score(struct enforcement *e)
{
    struct maybe *score = &e->process->oom_score_adj;

    if (score->set && score->value < e->facts->oom_score_adj) {
        decide(e, "dropped", "oomScoreAdj", NULL, "limits.memory", "below the caller's");
        *score = (struct maybe){0};
    }
    if ((score->set ? score->value : e->facts->oom_score_adj) == -1000) {
        decide(e, "set", "oomScoreAdj", NULL, "limits.memory",
               "to 0, because the kernel never kills at -1000");
        *score = SOME(0);
    }
    if (e->plan->out_of_memory == OOM_ENDS_PROCESS && e->plan->backend != BACKEND_GVISOR)
        prefer_execs_as_victims(e, score);
}

bool enforce_resources(struct enforcement *e)
{
    if (e->facts->cgroup_occupied)
        return refuse(e, "enforce", "the cgroup %.200s is occupied", e->config->cgroups_path);
    if (e->facts->cgroup_within_another)
        return refuse(e, "enforce", "the cgroup %.200s lies within another container's",
                      e->config->cgroups_path);
    filter_unified(e);
    clamp_memory(e);
    clamp_cpu(e);

    /* podman before 5.4 sends 0 for "no limit". */
    if (e->config->resources.pids.set && e->config->resources.pids.value == 0)
        e->config->resources.pids = SOME(-1);
    clamp(e, LIMIT_PIDS, "pids limit", &e->config->resources.pids);
    return true;
}
