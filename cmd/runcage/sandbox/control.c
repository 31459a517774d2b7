/* The verbs that ask a sandbox's warden for one change: signal, pause, resume, timeout and destroy. */
#include "base/clock.h"
#include "base/log.h"
#include "base/number.h"
#include "base/signals.h"
#include "cmd/runcage/sandbox/client.h"
#include "libcontainer-c/session/revival.h"

#include <signal.h>

static bool send_signal(struct call *call, struct error *err)
{
    const char *name = call->operands.count > 2 ? call->operands.items[2] : "TERM";
    const int signal = signal_from_name(name);
    struct session_request request = {.ask = ASK_SIGNAL, .to_group = true, .number = (uint32_t)signal};
    struct session_end end;

    if (signal < 0)
        return fail(err, "unknown signal \"%s\"", name);

    const char *id = pid_parse(call->operands.items[1], &request.pid, err)
                         ? client_find(call, call->operands.items[0], err)
                         : NULL;
    return id && client_call(call, id, &request, NULL, &end, err);
}

/* Pausing a sandbox that is paused, like resuming one that runs, leaves it as it was asked to be. */
static bool pause_sandbox(struct call *call, struct error *err)
{
    const char *id = client_find(call, call->operands.items[0], err);
    struct session_end end;

    return id && (client_call(call, id, &(struct session_request){.ask = ASK_PAUSE}, NULL, &end, err) ||
                  end.status == SESSION_PAUSED);
}

static bool resume_parked(const struct call *call, const struct session_record *parked, struct error *err)
{
    const char *tenant = parked->settings.tenant, *name = parked_name(call->arena, parked->id);
    struct session_record record;
    struct sandbox_recipe recipe;

    if (!parked_read(call->arena, tenant, parked->id, &recipe, err) ||
        !lasting_revive(call->arena, &call->runtime, &recipe, name, DESCENT_RESUMPTION, &record, err))
        return false;
    log_notice("sandbox %s has started again with its files, but without its processes", record.id);
    return lasting_remove_snapshot(tenant, name, err);
}

static bool resume_sandbox(struct call *call, struct error *err)
{
    struct session_record parked;

    if (client_find_parked(call, call->operands.items[0], &parked))
        return resume_parked(call, &parked, err);

    const char *id = client_find(call, call->operands.items[0], err);
    struct session_end end;

    return id && client_call(call, id, &(struct session_request){.ask = ASK_RESUME}, NULL, &end, err);
}

static bool set_timeout(struct call *call, struct error *err)
{
    struct session_request request = {.ask = ASK_SET_TIMEOUT};
    const char *id = timeout_parse(call->operands.items[1], &request.timeout_ms, err)
                         ? client_find(call, call->operands.items[0], err)
                         : NULL;
    const uint64_t asked_ms = calendar_now_ms();
    struct session_record record;

    if (!id || !client_query(call, id, &request, &session_record_schema, &record, err))
        return false;

    /* The warden reads its clocks apart from ours, so a difference of less than a second means nothing. */
    if (record.end_ms != 0 && record.end_ms + 1000 < asked_ms + request.timeout_ms)
        log_notice("the timeout is lowered: the sandbox reaches limits.wallTime in %s",
                   span_text(call->arena, asked_ms, record.end_ms));
    return true;
}

struct destroy_flags {
    bool json;
};

static bool destroy_one(const struct call *call, const char *given, struct error *err)
{
    const struct destroy_flags *flags = call->flags;
    struct session_record parked;

    if (client_find_parked(call, given, &parked))
        return lasting_remove_snapshot(parked.settings.tenant, parked_name(call->arena, parked.id), err);

    const char *id = client_find(call, given, err);
    struct session_end end;
    struct bytes receipt;

    if (!id || !client_call(call, id, &(struct session_request){.ask = ASK_DESTROY}, &receipt, &end, err))
        return false;
    if (flags->json)
        print_json_line(receipt);
    return true;
}

/* One failure does not spare the other sandboxes. */
static bool destroy(struct call *call, struct error *err)
{
    FOR_EACH (given, call->operands) {
        if (destroy_one(call, *given, err))
            continue;
        log_error("%s", err->message);
        call->exit_status = 1;
    }
    return true;
}

const struct verb verb_sandbox_signal = {
    .name = "sandbox signal",
    .operands = "ID PID [SIGNAL]",
    .summary = "send a command's process group a signal (default: TERM)",
    .least_operands = 2,
    .max_operands = 3,
    .takes_global_flags = true,
    .run = send_signal,
};

const struct verb verb_sandbox_pause = {
    .name = "sandbox pause",
    TAKES_ID,
    .summary = "freeze a sandbox's processes",
    .takes_global_flags = true,
    .run = pause_sandbox,
};

const struct verb verb_sandbox_resume = {
    .name = "sandbox resume",
    TAKES_ID,
    .summary = "let a paused sandbox go on",
    .takes_global_flags = true,
    .enters_container = true,
    .run = resume_sandbox,
};

const struct verb verb_sandbox_timeout = {
    .name = "sandbox timeout",
    .operands = "ID TIME",
    .summary = "make a sandbox end this long from now",
    .least_operands = 2,
    .max_operands = 2,
    .takes_global_flags = true,
    .run = set_timeout,
};

static const struct flag destroy_flags[] = {
    FLAG(struct destroy_flags, "json", NULL, NULL, "print each sandbox's receipt, on a line of its own",
         json),
    {0},
};

const struct verb verb_sandbox_destroy = {
    .name = "sandbox destroy",
    .operands = "ID...",
    .summary = "end sandboxes, and remove their files",
    .least_operands = 1,
    .max_operands = ANY_NUMBER,
    .flags = destroy_flags,
    .flags_size = sizeof(struct destroy_flags),
    .takes_global_flags = true,
    .run = destroy,
};
