/* `audit stats --prometheus`. Every figure is a gauge, since pruning the log or a filter by age lowers it. */
#include "cmd/runcage/audit.h"

#include "base/text.h"
#include "libcontainer-c/audit/records.h"

#include <inttypes.h>
#include <stdio.h>

static void describe(const char *name, const char *help)
{
    printf("# HELP runcage_audit_%s %s\n# TYPE runcage_audit_%s gauge\n", name, help, name);
}

static void print_tallies(struct arena *arena, const char *name, const char *label, tally_list tallies,
                          const char *help)
{
    describe(name, help);
    FOR_EACH (tally, tallies) {
        printf("runcage_audit_%s{%s=\"", name, label);
        char *printable = arena_strdup(arena, tally->name);
        text_make_printable(printable);
        for (const char *c = printable; *c; c++)
            printf("%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
        printf("\"} %" PRIu64 "\n", tally->count);
    }
}

/* An alert on an increase needs the series to exist before its first occurrence. */
static tally_list with_every_ending(const struct log_stats *stats)
{
    tally_list endings = {0};

    for (const struct name *ending = ending_names; ending->name; ending++)
        tally_add(stats->arena, &endings, ending->name, 0);
    tally_add(stats->arena, &endings, "refused", 0);
    FOR_EACH (tally, stats->endings)
        tally_add(stats->arena, &endings, tally->name, tally->count);
    return endings;
}

void audit_print_prometheus(const struct log_stats *stats, tally_list lifetimes_ms)
{
    struct arena *arena = stats->arena;

    print_tallies(arena, "executions", "ending", with_every_ending(stats), "Executions, by their ending.");
    print_tallies(arena, "caps_hit", "limit", stats->caps_hit, "Executions that reached a limit.");
    print_tallies(arena, "secret_grants", "secret", stats->secrets, "Executions that were granted a secret.");
    print_tallies(arena, "denied_attempts", "destination", stats->denied,
                  "Attempts that the gateway denied.");
    describe("lifetime_seconds", "The wall time of executions.");
    FOR_EACH (figure, lifetimes_ms)
        printf("runcage_audit_lifetime_seconds{statistic=\"%s\"} %" PRIu64 ".%03" PRIu64 "\n", figure->name,
               figure->count / 1000, figure->count % 1000);
    describe("failed_teardowns", "Teardowns that left something behind.");
    printf("runcage_audit_failed_teardowns %" PRIu64 "\n", stats->failed_teardowns);
}
