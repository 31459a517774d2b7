#include "cmd/runcage/verb.h"

#include <unistd.h>

struct events_flags {
    const char *interval;
    bool stats;
};

static bool show_events(struct call *call, struct error *err)
{
    const struct events_flags *flags = call->flags;
    uint64_t interval_ms = 5000;

    if (flags->interval && (!quantity_parse(flags->interval, UNIT_DURATION, &interval_ms) ||
                            interval_ms == 0 || interval_ms > INT32_MAX))
        return fail(err, "duration interval must be greater than 0: expected %s",
                    quantity_example(UNIT_DURATION));
    return container_events(&call->runtime, call->operands.items[0], flags->stats ? 0 : (int64_t)interval_ms,
                            STDOUT_FILENO, err);
}

static const struct flag flags[] = {
    FLAG(struct events_flags, "interval", NULL, "DURATION", "between statistics (default: 5s)", interval),
    FLAG(struct events_flags, "stats", NULL, NULL, "print the statistics once, and exit", stats),
    {0},
};

const struct verb verb_events = {
    .name = "events",
    TAKES_ID,
    .summary = "follow a container's statistics and out-of-memory events",
    .flags = flags,
    .flags_size = sizeof(struct events_flags),
    .run = show_events,
};
