#include "cmd/runcage/verb.h"

#include "base/text.h"
#include "cmd/runcage/table.h"
#include "libcontainer-c/admission/policy_check.h"
#include "spec/policy_schema.h"

#include <stdio.h>

struct policy_flags {
    bool json;
};

static void print_json(struct arena *arena, const struct policy_report *report)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    json_put_bool(writer, "ok", report->errors.count == 0);
    json_put_string(writer, "policy", report->path);
    json_put_strings(writer, "errors", report->errors);
    json_put_strings(writer, "warnings", report->warnings);
    json_close_object(writer);

    const struct bytes line = json_end(writer);
    json_print_text(stdout, (struct bytes){line.data, line.length - 1});
    printf("\n");
}

static void print_text(struct arena *arena, const struct policy_report *report)
{
    struct table lines = {.arena = arena, .indent = ""};

    FOR_EACH (message, report->errors)
        TABLE_ADD(&lines, arena_format(arena, "error: %s", *message));
    FOR_EACH (message, report->warnings)
        TABLE_ADD(&lines, arena_format(arena, "warning: %s", *message));
    TABLE_ADD(&lines, report->path ? arena_format(arena, "%s: %zu error(s), %zu warning(s)", report->path,
                                                  report->errors.count, report->warnings.count)
                                   : "There is no policy file, so the built-in profiles apply.");
    table_print(&lines);
}

static bool check(struct call *call, struct error *err)
{
    const struct policy_flags *flags = call->flags;
    struct policy_report report;

    if (!policy_check(call->arena, &call->runtime, call->operands.count > 1 ? call->operands.items[1] : NULL,
                      &report, err))
        return false;
    (flags->json ? print_json : print_text)(call->arena, &report);
    call->exit_status = report.errors.count > 0;
    return true;
}

static bool policy(struct call *call, struct error *err)
{
    if (text_equal(call->operands.items[0], "check"))
        return check(call, err);
    if (!text_equal(call->operands.items[0], "schema") || call->operands.count > 1)
        return fail(err, "expected \"policy check [FILE]\" or \"policy schema\"");
    printf("%s", policy_schema(call->arena).data);
    return true;
}

static const struct flag flags[] = {
    FLAG(struct policy_flags, "json", NULL, NULL, "print JSON", json),
    {0},
};

const struct verb verb_policy = {
    .name = "policy",
    .operands = "check [FILE] | schema",
    .summary = "list the mistakes in a policy file, or print its JSON Schema",
    .least_operands = 1,
    .max_operands = 2,
    .flags = flags,
    .flags_size = sizeof(struct policy_flags),
    .takes_global_flags = true,
    .run = policy,
};
