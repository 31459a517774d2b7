#include "cmd/runcage/verb.h"

#include "base/signals.h"

static bool send_signal(struct call *call, struct error *err)
{
    const char *name = call->operands.count > 1 ? call->operands.items[1] : "TERM";
    const int signal = signal_from_name(name);

    if (signal < 0)
        return fail(err, "unknown signal \"%s\"", name);
    return container_kill(&call->runtime, call->operands.items[0], signal, *(const bool *)call->flags, err);
}

static const struct flag flags[] = {{"all", "a", NULL, "signal every process, not just init", 0, FLAG_PLAIN},
                                    {0}};

const struct verb verb_kill = {
    .name = "kill",
    .operands = "ID [SIGNAL]",
    .summary = "send a signal (default: TERM) to a container's init",
    .least_operands = 1,
    .max_operands = 2,
    .flags = flags,
    .flags_size = sizeof(bool),
    .run = send_signal,
};
