/* `sandbox snapshot`, `sandbox rewind` and `sandbox fork`. */
#include "libcontainer-c/protocol/snapshot.h"
#include "base/log.h"
#include "base/output.h"
#include "base/text.h"
#include "cmd/runcage/sandbox/client.h"
#include "libcontainer-c/session/revival.h"

#include <signal.h>
#include <stdio.h>

struct snapshot_flags {
    bool json;
    string_list name, from;
};

static bool take(const struct call *call, const char *id, const char *name, struct snapshot_summary *summary,
                 struct error *err)
{
    return (!name || snapshot_name_check(name, err)) &&
           client_query(call, id, &(struct session_request){.ask = ASK_SNAPSHOT, .tag = name},
                        &snapshot_summary_schema, summary, err);
}

static bool snapshot(struct call *call, struct error *err)
{
    const struct snapshot_flags *flags = call->flags;
    const char *id = client_find(call, call->operands.items[0], err);
    struct snapshot_summary summary;

    if (!id || !take(call, id, call->operands.count > 1 ? call->operands.items[1] : NULL, &summary, err))
        return false;
    if (flags->json)
        print_json_line(schema_format(call->arena, &snapshot_summary_schema, &summary));
    else
        printf("%s\n", summary.name);
    return true;
}

static void report_stale(struct call *call, string_list stale)
{
    FOR_EACH (path, stale) {
        char *shown = arena_strdup(call->arena, *path);

        text_make_printable(shown);
        log_warning("%s has changed on the host since the project was opened, so the sandbox cannot read it",
                    shown);
        call->exit_status = CHANGES_INCOMPLETE;
    }
}

static bool rewind_sandbox(struct call *call, struct error *err)
{
    const char *id = client_find(call, call->operands.items[0], err);
    string_list stale;

    if (!id || !lasting_rewind(call->arena, &call->runtime, id, call->operands.items[1], &stale, err))
        return false;
    (void)fprintf(stderr,
                  "runcage: sandbox %s has the snapshot's files again, and its processes have ended\n", id);
    report_stale(call, stale);
    return true;
}

static bool print_fork(const struct call *call, const struct session_record *record, struct error *err)
{
    const struct snapshot_flags *flags = call->flags;
    struct session_end end;
    struct error second;

    /* A reader that has gone must show as an error, so that the sandbox is not left behind unnamed. */
    (void)signal(SIGPIPE, SIG_IGN);
    if (flags->json)
        print_json_line(schema_format(call->arena, &session_record_schema, record));
    else
        printf("%s\n", record->id);
    if (output_flush(err))
        return true;
    if (!client_call(call, record->id, &(struct session_request){.ask = ASK_DESTROY}, NULL, &end, &second))
        log_error("%s", second.message);
    return false;
}

static bool start_fork(struct call *call, const struct sandbox_recipe *recipe, const char *from,
                       struct error *err)
{
    struct session_record record;
    string_list stale;

    if (!lasting_list_stale(call->arena, recipe->record.settings.tenant, from, &stale, err) ||
        !lasting_revive(call->arena, &call->runtime, recipe, from, DESCENT_FORK, &record, err) ||
        !print_fork(call, &record, err))
        return false;
    report_stale(call, stale);
    return true;
}

/* The fork holds the layers of a snapshot that was taken for it, so that needs no name afterwards. */
static bool fork_sandbox(struct call *call, struct error *err)
{
    const struct snapshot_flags *flags = call->flags;
    const char *id = client_find(call, call->operands.items[0], err);
    struct snapshot_summary taken;
    struct sandbox_recipe recipe;
    struct error second;

    if (!id || !lasting_recipe(call->arena, &call->runtime, id, &recipe, err))
        return false;
    recipe.record.settings.name = last_value(flags->name);
    if (flags->from.count > 0)
        return start_fork(call, &recipe, last_value(flags->from), err);
    if (!take(call, id, NULL, &taken, err))
        return false;

    const bool started = start_fork(call, &recipe, taken.name, err);
    if (!lasting_remove_snapshot(recipe.record.settings.tenant, taken.name, &second))
        log_warning("%s", second.message);
    return started;
}

#define THIS struct snapshot_flags
static const struct flag snapshot_flags[] = {
    FLAG(THIS, "json", NULL, NULL, "print the snapshot as JSON, and not only its name", json),
    {0},
};

const struct verb verb_sandbox_snapshot = {
    .name = "sandbox snapshot",
    .operands = "ID [NAME]",
    .summary = "keep a sandbox's files, but not its processes, and print the snapshot's name",
    .least_operands = 1,
    .max_operands = 2,
    .flags = snapshot_flags,
    .flags_size = sizeof(THIS),
    .takes_global_flags = true,
    .run = snapshot,
};

const struct verb verb_sandbox_rewind = {
    .name = "sandbox rewind",
    .operands = "ID NAME",
    .summary = "end a sandbox's processes, and give it a snapshot's files",
    .least_operands = 2,
    .max_operands = 2,
    .enters_container = true,
    .takes_global_flags = true,
    .run = rewind_sandbox,
};

static const struct flag fork_flags[] = {
    REPEATED_FLAG(THIS, "name", NULL, "NAME", "a name to use in place of the fork's ID", name),
    REPEATED_FLAG(THIS, "from", NULL, "SNAPSHOT",
                  "start with this snapshot's files, and not the present ones", from),
    FLAG(THIS, "json", NULL, NULL, "print the fork as JSON, and not only its ID", json),
    {0},
};

const struct verb verb_sandbox_fork = {
    .name = "sandbox fork",
    TAKES_ID,
    .summary = "make a sandbox with another's files and settings, but not its processes, and print its ID",
    .flags = fork_flags,
    .flags_size = sizeof(THIS),
    .enters_container = true,
    .takes_global_flags = true,
    .run = fork_sandbox,
};
