/* What the caller of a foreground run is told about it. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/text.h"
#include "libcontainer-c/audit/query.h"

#include <signal.h>

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, MAX_REMARKS = 10, HTTPS_PORT = 443 };

static int exit_status(const struct process *init, const struct error *failure)
{
    const bool once = init->sandbox->options->once != NULL;

    /* `once` uses the statuses that a shell has for a program that it cannot run. */
    if (once && failure && failure->code == ERROR_PROGRAM_NOT_FOUND)
        return NOT_FOUND;
    if (failure)
        return once && failure->code == ERROR_PROGRAM_NOT_EXECUTABLE ? CANNOT_EXECUTE : 1;

    /* Once it has started, only the exec itself can still fail. */
    if (once && init->failure)
        return CANNOT_EXECUTE;
    return outcome_status(init->outcome);
}

/* What a caller cannot do without, under the names that the receipt would have given it. */
static struct bytes stand_in_for_receipt(struct arena *arena, const struct record *record)
{
    const struct outcome *outcome = record->outcome;
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    json_put_string(writer, "execution", record->provenance.execution);
    json_put_string(writer, "container", record->provenance.container);
    json_put_string(writer, "ending", name_of(ending_names, (int)outcome->ending));
    json_put_string(writer, "reason", outcome->reason);
    json_put_string(writer, "key", outcome->key);
    json_put_i64(writer, "exitCode", outcome->exit_code.value);
    json_put_strings(writer, "capsHit", outcome->caps_hit);
    schema_encode(&losses_schema, &outcome->losses, "incomplete", writer);
    json_close_object(writer);
    return json_end(writer);
}

void run_result_fill(const struct process *init, const struct error *failure, struct run_result *result)
{
    const struct bytes receipt = init->sandbox->receipt;

    result->exit_status = exit_status(init, failure);
    result->interrupt = init->warden.fatal_signal != SIGINT  ? INTERRUPT_NONE
                        : init->warden.relay.interrupt_typed ? INTERRUPT_RELAYED
                        : init->warden.interrupted           ? INTERRUPT_SIGNALED
                                                             : INTERRUPT_NONE;
    FOR_EACH (line, init->sandbox->change_lines)
        LIST_PUSH(result->arena, result->change_lines, arena_strdup(result->arena, *line));
    if (receipt.data)
        result->receipt = (struct bytes){arena_strdup(result->arena, receipt.data), receipt.length};
    else if (init->outcome && !init->sandbox->refused)
        result->receipt = stand_in_for_receipt(result->arena, &init->sandbox->container.record);
}

/* Adds the first few of `more`, and says where the rest are. */
static void add_bounded(struct arena *arena, string_list *lines, string_list more, const char *execution)
{
    for (size_t i = 0; i < more.count && i < MAX_REMARKS; i++) {
        char *line = arena_format(arena, "runcage: %s", more.items[i]);

        text_make_printable(line);
        LIST_PUSH(arena, *lines, line);
    }
    if (more.count > MAX_REMARKS)
        LIST_PUSH(arena, *lines,
                  arena_format(arena, "runcage: and more: see \"runcage audit show %.12s\"", execution));
}

/* The suggestion is meant to be pasted into a shell, so it is made only of a rule that parses. A DNS query
 * does not tell which port was wanted. */
static const char *remedy(struct arena *arena, const struct network_entry *entry)
{
    const char *rule = destination_text(arena, entry->host, entry->port ? entry->port : HTTPS_PORT);
    const char *quote = rule[0] == '[' ? "'" : "";
    struct network_rule parsed;
    struct error invalid;

    if (entry->verdict == NETWORK_DENIED && text_equal(entry->key, "network.allow") &&
        rule_parse(rule, &parsed, &invalid))
        return arena_format(arena, " (to allow it: --allow %s%s%s)", quote, rule, quote);
    return entry->key ? arena_format(arena, " (%s)", entry->key) : "";
}

static string_list describe_failures(struct arena *arena, network_list network, granted_list secrets)
{
    string_list lines = {0};

    FOR_EACH (entry, network) {
        const bool denied = entry->verdict == NETWORK_DENIED;

        if (!denied && !entry->reason)
            continue;

        const char *line = arena_format(arena, "%s %s: %s%s", denied ? "denied" : "could not reach",
                                        destination_text(arena, entry->host, entry->port),
                                        entry->reason ? entry->reason : "not allowed", remedy(arena, entry));
        LIST_PUSH(arena, lines, redact_text(arena, secrets, line));
    }
    return lines;
}

/* A package manager blames "Read-only file system", and cannot know what decided that. */
static bool failed_to_install(struct arena *arena, const struct process *init)
{
    static const char *const installers[] = {"* install *", "*apt* update*", "*apk add *", "*dpkg -i *"};
    const struct sandbox_plan *plan = init->sandbox->plan;

    return plan->image.store && plan->config.root.readonly && exit_status(init, NULL) != 0 &&
           strings_match(STRINGS_OF(installers), strings_join(arena, init->plan->config.args, " "), 0);
}

string_list run_remarks(struct arena *arena, const void *subject)
{
    const struct process *init = subject;
    const struct record *record = &init->sandbox->container.record;
    const char *id = record->provenance.execution;
    string_list skips = {0};
    string_list lines = {0};

    FOR_EACH (skip, record->outcome->artifacts_skipped)
        if (!skip->lost)
            LIST_PUSH(arena, skips,
                      arena_format(arena, "warning: artifact %s was skipped: %s", skip->path, skip->reason));
    if (failed_to_install(arena, init))
        LIST_PUSH(arena, lines,
                  arena_format(arena,
                               "runcage: the image is read-only under profile \"%s\" (to install into it: "
                               "--profile agent, or \"root\": \"overlay\")",
                               record->provenance.profile));
    add_bounded(arena, &lines, skips, id);
    add_bounded(arena, &lines, describe_failures(arena, record->outcome->network, init->warden.plan->secrets),
                id);
    return lines;
}
