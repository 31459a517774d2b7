/* The body of GET /metrics, in Prometheus' text format. Any caller may read it, so it names no tenant. */
#include "cmd/launcher/launcher.h"

#include "base/parts.h"

#include <inttypes.h>

#define ADD(...) LIST_PUSH(arena, lines, arena_format(arena, __VA_ARGS__))
#define DESCRIBE(name, type, help) ADD("# HELP runcage_%s %s\n# TYPE runcage_%s %s\n", name, help, name, type)

struct bytes metrics_text(struct arena *arena, const struct launcher *launcher)
{
    const struct counters *counters = &launcher->counters;
    const struct {
        const char *name, *type, *help;
        uint64_t value;
    } rows[] = {
        {"running", "gauge", "Executions that have their turn.", launcher->queue.running},
        {"queued", "gauge", "Requests that wait for a turn.", launcher->queue.queued},
        {"warm_starts_total", "counter", "Requests that found a sandbox ready.", counters->warm},
        {"cold_starts_total", "counter", "Requests that waited for one to be made.", counters->cold},
        {"refused_total", "counter", "Requests that the profile refused.", counters->refused},
        {"failed_total", "counter", "Requests that the server failed.", counters->failed},
        {"turned_away_total", "counter", "Requests for which there was no room.", counters->turned_away},
        {"cancelled_total", "counter", "Requests whose client hung up.", counters->cancelled},
        {"reloads_total", "counter", "Policies that were put in force on SIGHUP.", counters->reloads},
        {"failed_reloads_total", "counter", "Policies that were not.", counters->failed_reloads},
    };
    string_list lines = {0};

    FOR_EACH_IN_ARRAY (row, rows) {
        DESCRIBE(row->name, row->type, row->help);
        ADD("runcage_%s %" PRIu64 "\n", row->name, row->value);
    }
    DESCRIBE("executions_total", "counter", "Executions, by their ending.");
    for (const struct name *ending = ending_names; ending->name; ending++)
        ADD("runcage_executions_total{ending=\"%s\"} %" PRIu64 "\n", ending->name,
            counters->endings[ending->value]);
    DESCRIBE("pool_ready", "gauge", "Sandboxes that are ready.");
    FOR_EACH (pool, launcher->pools)
        ADD("runcage_pool_ready{base=\"%s\"} %zu\n", pool->base.name, pool->ready);
    DESCRIBE("request_seconds", "summary", "From a request's arrival to its result.");
    ADD("runcage_request_seconds_sum %" PRIu64 ".%03" PRIu64 "\n", counters->answered_ms / 1000,
        counters->answered_ms % 1000);
    ADD("runcage_request_seconds_count %" PRIu64 "\n", counters->answered);
    return part_of_text(strings_join(arena, lines, ""));
}
