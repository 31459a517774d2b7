/* Samples of what a lasting sandbox uses. An idle warden never wakes, so they are taken only when a client
 * does something. */
#include "libcontainer-c/session/server/internal.h"

#include "libcontainer-c/linux/cgroup_memory.h"

#include <sys/param.h>
#include <unistd.h>

enum { SAMPLE_EVERY_MS = 5000 };

static struct metrics_sample measure(const struct server *server, uint64_t *cpu_ns)
{
    const struct cgroup *cgroup = server->warden->cgroup;
    const struct session_record *record = &server->record;
    const struct metrics *metrics = &server->metrics;
    const int64_t since_ms = metrics->taken > 0 ? metrics->sampled_ms : server->warden->started_ms;
    const uint64_t before_ns = metrics->taken > 0 ? metrics->cpu_ns : server->warden->before.cpu_ns;
    const uint64_t cpus = record->millicpus ? (record->millicpus + 999) / 1000
                                            : (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    const uint64_t capacity_us = (uint64_t)MAX(clock_now_ms() - since_ms, 1) * 1000 * cpus;
    const uint64_t in_use = cgroup_memory_in_use(cgroup);
    const uint64_t held = cgroup_memory_held(cgroup);
    const struct cgroup_usage usage = cgroup_read_usage(cgroup);

    *cpu_ns = MAX(usage.cpu_ns, before_ns);
    return (struct metrics_sample){
        .time_ms = calendar_now_ms(),
        .cpus = (uint32_t)cpus,
        .cpu_permille = (uint32_t)MIN((*cpu_ns - before_ns) / capacity_us, 1000),
        .memory_used = held,
        .memory_cache = in_use - MIN(held, in_use),
        .memory_total = record->memory_bytes
                            ? record->memory_bytes
                            : (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE),
        .disk_used = server->warden->disk.state.used_bytes,
        .disk_total = record->disk_bytes,
    };
}

void metrics_note_activity(struct server *server)
{
    struct metrics *metrics = &server->metrics;
    const int64_t last_ms = metrics->taken > 0 ? metrics->sampled_ms : server->warden->started_ms;
    uint64_t cpu_ns = 0;

    if (clock_now_ms() - last_ms < SAMPLE_EVERY_MS)
        return;
    if (!metrics->samples)
        metrics->samples = arena_alloc(server->warden->arena, MAX_SAMPLES, sizeof *metrics->samples);
    metrics->samples[metrics->taken % MAX_SAMPLES] = measure(server, &cpu_ns);
    metrics->taken++;
    metrics->cpu_ns = cpu_ns;
    metrics->sampled_ms = clock_now_ms();
}

struct bytes metrics_describe(struct arena *arena, struct server *server)
{
    const struct metrics *metrics = &server->metrics;
    const size_t taken = metrics->taken;
    metrics_list samples = {0};
    uint64_t cpu_ns = 0;

    disk_watch_ask(&server->warden->disk, DISK_IS_USED);
    metrics_note_activity(server);
    for (size_t i = metrics->taken - MIN(metrics->taken, MAX_SAMPLES); i < metrics->taken; i++)
        LIST_PUSH(arena, samples, metrics->samples[i % MAX_SAMPLES]);
    if (metrics->taken == taken)
        LIST_PUSH(arena, samples, measure(server, &cpu_ns));
    return schema_format(arena, &metrics_list_schema, &samples);
}
