/* `events`: a container's statistics, and an event when it runs out of memory. */
#include "libcontainer-c/oci/oci.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/output.h"

enum { RECEIPT_PATIENCE_MS = 2000 };

struct stream_of_events {
    struct container *container;
    int out;
    struct pollfd alarm;
    uint64_t oom_kills;
    bool told_of_oom;
};

static bool emit(const struct stream_of_events *events, bool stats, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct json_writer *writer = json_begin(&arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    json_put_string(writer, "type", stats ? "stats" : "oom");
    json_put_string(writer, "id", events->container->id);
    if (stats) {
        json_open_object(writer, "data");
        cgroup_encode_stats(&events->container->record.allocation.cgroup, writer);
        json_close_object(writer);
    }
    json_close_object(writer);

    const struct bytes line = json_end(writer);
    return output_write(events->out, line.data, line.length) || fail_errno(err, "write an event");
}

/* v1's alarm is the event itself, but also rings when the cgroup is removed. v2 keeps a count. */
static bool ran_out_of_memory(struct stream_of_events *events, bool alarmed)
{
    const struct cgroup *cgroup = &events->container->record.allocation.cgroup;
    const uint64_t before = events->oom_kills;

    if (alarmed)
        cgroup_reset_memory_alarm(&events->alarm);
    if (!cgroup_is_v2(cgroup))
        return alarmed && cgroup_is_still_ours(cgroup);
    events->oom_kills = cgroup_read_usage(cgroup).oom_kills;
    return events->oom_kills > before;
}

/* A microVM's memory is counted inside, so only the warden hears that it ran out. */
static bool ended_for_memory_inside(struct container *container)
{
    struct backoff backoff = {.deadline_ms = clock_now_ms() + RECEIPT_PATIENCE_MS};
    struct error gone;

    if (container->record.runs_on != BACKEND_MICROVM)
        return false;
    while (store_reload(container, &gone) && !container->record.outcome && backoff_wait(&backoff))
        continue;
    return container->record.outcome && container->record.outcome->ending == ENDING_MEMORY;
}

static bool follow(struct stream_of_events *events, int init, int64_t interval_ms, struct error *err)
{
    for (int64_t due = clock_now_ms() + interval_ms;;) {
        struct pollfd watched[] = {{.fd = init, .events = POLLIN}, events->alarm};

        (void)poll(watched, COUNT_OF(watched), clock_timeout_until(due));
        if (ran_out_of_memory(events, watched[1].revents != 0)) {
            events->told_of_oom = true;
            if (!emit(events, false, err))
                return false;
        }
        if (watched[0].revents)
            return events->told_of_oom || !ended_for_memory_inside(events->container) ||
                   emit(events, false, err);
        if (clock_now_ms() < due)
            continue;
        if (!emit(events, true, err))
            return false;
        due = clock_now_ms() + interval_ms;
    }
}

bool container_events(const struct runtime *runtime, const char *id, int64_t interval_ms, int out,
                      struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_CONTAINER container = CONTAINER(&arena, runtime_root(&arena, runtime), id);
    struct stream_of_events events = {.container = &container, .out = out, .alarm.fd = -1};

    if (!store_open(&container, err))
        return false;

    OWNED_FD init = container_status(&container) == STATUS_STOPPED ? -1 : process_open(container.record.init);
    if (init < 0)
        return fail(err, "container with id %s is not running", id);
    if (interval_ms == 0)
        return emit(&events, true, err);
    events.oom_kills = cgroup_read_usage(&container.record.allocation.cgroup).oom_kills;

    const bool followed = cgroup_open_memory_alarm(&container.record.allocation.cgroup, &events.alarm, err) &&
                          follow(&events, init, interval_ms, err);
    fd_close(&events.alarm.fd);
    return followed;
}
