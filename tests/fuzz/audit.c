/* The audit log, through all four verbs that read it. A second section is a file that was rotated,
 * and a third is the head. */
#include "tests/fuzz/support/fuzz.h"

#include "cmd/runcage/audit.h"
#include "libcontainer-c/audit/verify.h"

MUTATE_AS_JSON

static void ask(bool (*verb)(const struct audit_call *call, struct error *err), const struct audit_call *call)
{
    const struct json *root = NULL;

    printing_begin();

    const bool answered = verb(call, &err);
    const struct bytes printed = printing_end(call->arena);
    require(is_harmless_text(printed));
    require(!answered || !call->json ||
            json_parse(call->arena, "printed", printed, JSON_STRICT, &root, &err));
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    struct audit_call call = {.arena = arena, .json = input.length % 2};
    struct verification first, second;

    call.log.path = scratch_write(arena, "audit.jsonl", next_section(arena, &input));
    scratch_write(arena, "audit.jsonl.000000000007", next_section(arena, &input));
    call.log.head = scratch_write(arena, "head.json", input);
    if (log_verify(&call.log, NULL, &first, &err) && first.records > 0)
        require(first.first_seq <= first.last_seq && log_verify(&call.log, first.head.hex, &second, &err));
    ask(audit_verify, &call);
    call.filter.since = "2000";
    ask(audit_list, &call);
    ask(audit_stats, &call);
    call.operand = "c";
    ask(audit_show, &call);
}
