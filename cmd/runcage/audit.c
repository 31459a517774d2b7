#include "cmd/runcage/audit.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/state/policy_file.h"

#include <string.h>
#include <time.h>

struct audit_flags {
    struct record_filter filter;
    string_list heads, files; /* as lists, because a plain flag that is empty counts as absent */
    const char *last;
    bool json, prometheus;
};

static const struct question {
    const char *name;
    bool takes_id, takes_head, takes_filters, writes;
    bool (*ask)(const struct audit_call *call, struct error *err);
} questions[] = {
    {"list", .takes_filters = true, .ask = audit_list},  {"show", .takes_id = true, .ask = audit_show},
    {"verify", .takes_head = true, .ask = audit_verify}, {"stats", .takes_filters = true, .ask = audit_stats},
    {"reset", .writes = true, .ask = audit_reset},
};

/* "2030-01-31", "2030-01-31T14:00", or the same with seconds and then up to nine decimals. */
static bool is_in_logs_form(const char *time)
{
    static const char form[] = "0000-00-00T00:00:00.000000000";
    const size_t length = strlen(time);
    bool in_form = length == 10 || length == 16 || length == 19 || (length > 20 && length < sizeof form);

    for (size_t i = 0; in_form && i < length; i++)
        in_form = form[i] == '0' ? time[i] >= '0' && time[i] <= '9' : time[i] == form[i];
    return in_form;
}

/* timegm moves a day that does not exist into the next month. */
static bool is_in_calendar(const char *time)
{
    static const char midnight[] = "0000-00-00T00:00:00";
    char whole[sizeof midnight];
    struct tm parts = {0};

    text_format(whole, sizeof whole, "%s%s", time, midnight + strnlen(time, sizeof midnight - 1));
    if (!strptime(whole, "%Y-%m-%dT%H:%M:%S", &parts))
        return false;

    const int day = parts.tm_mday;
    (void)timegm(&parts);
    return parts.tm_mday == day;
}

/* A date and time in UTC, cut short after any part, or a duration that means so long ago. */
static bool read_time(struct arena *arena, const char *flag, const char **time, struct error *err)
{
    uint64_t ago_ms = 0;

    if (!*time)
        return true;

    const char *bare = arena_strndup(arena, *time, strcspn(*time, "Z"));
    if (strlen(*time) <= strlen(bare) + 1 && is_in_logs_form(bare) && is_in_calendar(bare))
        *time = bare;
    else if (strpbrk(*time, "smhd") && quantity_parse(*time, UNIT_DURATION, &ago_ms) &&
             ago_ms < UINT64_C(1) << 40)
        *time = arena_strdup(arena, clock_timestamp_ago((int64_t)ago_ms).text);
    else
        return fail(
            err, "--%s: expected a time in UTC such as 2030-01-31 or 2030-01-31T14:00, or an age such as 2h",
            flag);
    return true;
}

static bool check_usage(const struct question *question, const struct call *call, struct error *err)
{
    const struct audit_flags *flags = call->flags;
    const struct record_filter *filter = &flags->filter;

    if (call->operands.count != 1U + question->takes_id)
        return fail(err, "\"audit %s\" takes %s", question->name,
                    question->takes_id ? "an execution's or a container's ID" : "no argument");
    if (flags->heads.count > 0 && !question->takes_head)
        return fail(err, "--head is for \"audit verify\"");
    if (question->writes && (flags->files.count > 0 || flags->json))
        return fail(err, "\"audit %s\" takes neither --file nor --json", question->name);
    FOR_EACH (head, flags->heads)
        if (flags->heads.count > 1 || strlen(*head) != 64 || (*head)[strspn(*head, "0123456789abcdef")])
            return fail(err,
                        "--head: expected, once, the 64 hexadecimal digits that \"audit verify\" printed");
    if (!question->takes_filters &&
        (filter->since || filter->until || filter->principal || filter->profile || filter->ending))
        return fail(err, "filters are for \"audit list\" and \"audit stats\"");
    if (flags->prometheus && (question->ask != audit_stats || flags->json))
        return fail(err, "--prometheus is for \"audit stats\", in place of --json");
    if (flags->last && (question->ask != audit_list || audit_state_is_unended(filter->ending)))
        return fail(err, "--last is for \"audit list\", and counts what has ended");
    if (audit_state_is_unended(filter->ending))
        return question->ask == audit_list || fail(err, "--ending %s is for \"audit list\"", filter->ending);
    return !filter->ending || ending_is_known(filter->ending) ||
           fail(err, "--ending: there is no ending \"%s\"", filter->ending);
}

static bool find_policys_log(struct call *call, struct audit_settings *log, struct error *err)
{
    struct policy policy;
    struct problems problems;

    if (!policy_file_salvage(call->arena, &call->runtime, &policy, &problems, err))
        return false;
    if (problems.audit_in_doubt)
        return fail(
            err,
            "the mistakes in %s leave in doubt which log is its own; mend them, or name the log with --file",
            policy.path);
    *log = runtime_audit_settings(call->arena, &policy);
    return true;
}

/* The head belongs to the policy's log. A copy has none, and a name that is mistyped must not read as empty.
 */
static bool choose_log(struct call *call, string_list files, struct audit_call *asked, struct error *err)
{
    struct audit_settings *log = &asked->log;
    const bool found = find_policys_log(call, log, err);
    struct stat named;
    struct stat own;

    asked->is_own_log = true;
    if (files.count == 0)
        return found;
    if (files.count > 1 || !*files.items[0])
        return fail(err, "--file: expected, once, the path of a log");
    if (stat(files.items[0], &named) < 0)
        return fail_errno(err, "--file %s", files.items[0]);
    asked->is_own_log = found && stat(log->path, &own) == 0 && same_file(&named, &own);
    if (!asked->is_own_log)
        *log = (struct audit_settings){.path = runtime_absolute(call->arena, files.items[0])};
    return true;
}

static bool ask(const struct question *question, struct call *call, struct error *err)
{
    const struct audit_flags *flags = call->flags;
    struct audit_call asked = {
        .arena = call->arena, .filter = flags->filter, .json = flags->json, .prometheus = flags->prometheus};

    if (!check_usage(question, call, err) || !read_time(call->arena, "since", &asked.filter.since, err) ||
        !read_time(call->arena, "until", &asked.filter.until, err))
        return false;
    if (flags->last && (!number_parse_u64(flags->last, &asked.last) || asked.last == 0))
        return fail(err, "--last: expected a number from 1 up");
    asked.operand = question->takes_id       ? call->operands.items[1]
                    : flags->heads.count > 0 ? flags->heads.items[0]
                                             : NULL;
    return choose_log(call, flags->files, &asked, err) && question->ask(&asked, err);
}

static bool audit(struct call *call, struct error *err)
{
    FOR_EACH_IN_ARRAY (question, questions)
        if (text_equal(question->name, call->operands.items[0]))
            return ask(question, call, err);
    return fail(
        err,
        "expected \"audit list\", \"audit show ID\", \"audit verify\", \"audit stats\" or \"audit reset\"");
}

#define THIS struct audit_flags
static const struct flag flags[] = {
    FLAG(THIS, "since", NULL, "TIME",
         "from this time in UTC (2030-01-31, 2030-01-31T14:00), or this long ago (2h)", filter.since),
    FLAG(THIS, "until", NULL, "TIME", "up to and including this time", filter.until),
    FLAG(THIS, "principal", NULL, "NAME", "only what this principal asked for", filter.principal),
    FLAG(THIS, "profile", NULL, "NAME", "only what ran under this profile", filter.profile),
    FLAG(THIS, "ending", NULL, "ENDING", "only what ended this way, was \"refused\", or is \"running\"",
         filter.ending),
    FLAG(THIS, "last", NULL, "N", "for list: only the last N that have ended", last),
    REPEATED_FLAG(THIS, "head", NULL, "HASH", "for verify: an earlier head, which the chain must still hold",
                  heads),
    REPEATED_FLAG(THIS, "file", NULL, "FILE", "read this log, such as a copy, and not the policy's", files),
    FLAG(THIS, "json", NULL, NULL, "print JSON", json),
    FLAG(THIS, "prometheus", NULL, NULL, "for stats: print Prometheus' text format", prometheus),
    {0},
};

const struct verb verb_audit = {
    .name = "audit",
    .operands = "list | show ID | verify | stats | reset",
    .summary = "read and check the audit log, or start a new one",
    .least_operands = 1,
    .max_operands = 2,
    .flags = flags,
    .flags_size = sizeof(THIS),
    .takes_global_flags = true,
    .run = audit,
};
