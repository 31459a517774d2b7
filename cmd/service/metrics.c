/* GET /metrics, in Prometheus' text format. Any caller may read it, so it names no tenant. */
#include "cmd/service/http.h"

#include <inttypes.h>

static void describe(struct evbuffer *out, const char *name, const char *type, const char *help)
{
    evbuffer_add_printf(out, "# HELP runcage_%s %s\n# TYPE runcage_%s %s\n", name, help, name, type);
}

static void print_plain(const struct service *service, struct evbuffer *out)
{
    const struct counters *counters = &service->counters;
    const struct {
        const char *name, *type, *help;
        uint64_t value;
    } rows[] = {
        {"running", "gauge", "Executions that have their turn.", service->running},
        {"queued", "gauge", "Requests that wait for a turn.", service->queued},
        {"warm_starts_total", "counter", "Requests that found a sandbox ready.", counters->warm},
        {"cold_starts_total", "counter", "Requests that waited for one to be made.", counters->cold},
        {"refused_total", "counter", "Requests that the profile refused.", counters->refused},
        {"failed_total", "counter", "Requests that the server failed.", counters->failed},
        {"turned_away_total", "counter", "Requests for which there was no room.", counters->turned_away},
        {"cancelled_total", "counter", "Requests whose client hung up.", counters->cancelled},
        {"reloads_total", "counter", "Policies that were put in force on SIGHUP.", counters->reloads},
        {"failed_reloads_total", "counter", "Policies that were not.", counters->failed_reloads},
    };

    FOR_EACH_IN_ARRAY (row, rows) {
        describe(out, row->name, row->type, row->help);
        evbuffer_add_printf(out, "runcage_%s %" PRIu64 "\n", row->name, row->value);
    }
}

void metrics_print(const struct service *service, struct evbuffer *out)
{
    const struct counters *counters = &service->counters;

    print_plain(service, out);
    describe(out, "executions_total", "counter", "Executions, by their ending.");
    for (const struct name *ending = ending_names; ending->name; ending++)
        evbuffer_add_printf(out, "runcage_executions_total{ending=\"%s\"} %" PRIu64 "\n", ending->name,
                            counters->endings[ending->value]);
    describe(out, "pool_ready", "gauge", "Sandboxes that are ready.");
    FOR_EACH (pool, service->pools)
        evbuffer_add_printf(out, "runcage_pool_ready{base=\"%s\"} %zu\n", pool->base.name, pool->ready);
    describe(out, "request_seconds", "summary", "From a request's arrival to its result.");
    evbuffer_add_printf(out,
                        "runcage_request_seconds_sum %" PRIu64 ".%03" PRIu64 "\n"
                        "runcage_request_seconds_count %" PRIu64 "\n",
                        counters->answered_ms / 1000, counters->answered_ms % 1000, counters->answered);
}
