/* `sandbox create`. */
#include "base/log.h"
#include "base/number.h"
#include "base/output.h"
#include "cmd/runcage/once_flags.h"
#include "cmd/runcage/sandbox/ports.h"

#include <signal.h>
#include <stdio.h>

struct sandbox_create_flags {
    struct once_flags shared;
    string_list name, timeout;
};

static bool read_options(const struct sandbox_create_flags *flags, struct lasting_options *options,
                         struct error *err)
{
    *options = (struct lasting_options){.settings.name = last_value(flags->name)};
    if (!once_flags_read(&flags->shared, &options->once, err) ||
        !timeout_parse(last_value(flags->timeout), &options->settings.timeout_ms, err))
        return false;
    options->once.lasting = true;
    return !options->settings.name || *options->settings.name || fail(err, "--name: the name is empty");
}

static void warn_if_timeout_is_lowered(uint64_t asked_ms, const struct session_record *record)
{
    const uint64_t granted_ms = record->end_ms - record->started_ms;

    if (record->end_ms != 0 && granted_ms < asked_ms)
        log_notice("the timeout is lowered to limits.wallTime of %s (to raise that: --limit wallTime=%s)",
                   quantity_format(granted_ms, UNIT_DURATION).text,
                   quantity_format(asked_ms, UNIT_DURATION).text);
}

static bool publish(const struct call *call, forward_list ports, struct session_record *record,
                    struct error *err)
{
    FOR_EACH (port, ports) {
        if (!forward_start(call, record->id, port, err))
            return false;
        LIST_PUSH(call->arena, record->forwards, *port);
    }
    FOR_EACH (port, ports)
        forward_announce(port);
    return true;
}

static bool print_sandbox(const struct call *call, const struct session_record *record, struct error *err)
{
    const struct sandbox_create_flags *flags = call->flags;

    /* A reader that has gone must show as an error, so that the sandbox is not left behind unnamed. */
    (void)signal(SIGPIPE, SIG_IGN);
    if (flags->shared.json)
        print_json_line(schema_format(call->arena, &session_record_schema, record));
    else
        printf("%s\n", record->id);
    return output_flush(err);
}

static bool create(struct call *call, struct error *err)
{
    const struct sandbox_create_flags *flags = call->flags;
    struct lasting_options options;
    forward_list ports;
    struct session_record record;
    struct session_end end;
    struct error second;
    bool refused = false;

    if (!read_options(flags, &options, err) ||
        !forwards_parse(call->arena, flags->shared.publish, &ports, err) ||
        !lasting_create(call->arena, &call->runtime, &options, &record, &refused, err))
        return false;
    warn_if_timeout_is_lowered(options.settings.timeout_ms, &record);
    if (publish(call, ports, &record, err) && print_sandbox(call, &record, err))
        return true;
    if (!client_call(call, record.id, &(struct session_request){.ask = ASK_DESTROY}, NULL, &end, &second))
        log_error("%s", second.message);
    return false;
}

#define THIS struct sandbox_create_flags
static const struct flag flags[] = {
    REPEATED_FLAG(THIS, "name", NULL, "NAME", "a name to use in place of the ID", name),
    REPEATED_FLAG(THIS, "timeout", NULL, "TIME", "end the sandbox after this long (default: limits.wallTime)",
                  timeout),
    SHARED_ONCE_FLAGS,
    FLAG(THIS, "json", NULL, NULL, "print the sandbox as JSON, and not only its ID", shared.json),
    {0},
};

const struct verb verb_sandbox_create = {
    .name = "sandbox create",
    .operands = "",
    .summary =
        "make a sandbox, under the profile \"" LASTING_PROFILE "\" unless another is named, and print its ID",
    .flags = flags,
    .flags_size = sizeof(THIS),
    .enters_container = true,
    .takes_global_flags = true,
    .run = create,
};
