/* `audit verify`, `audit reset` and `audit stats`. */
#include "cmd/runcage/audit.h"

#include "cmd/runcage/table.h"
#include "libcontainer-c/audit/chain.h"
#include "libcontainer-c/audit/verify.h"

#include <inttypes.h>
#include <stdio.h>

static void print_verification_json(struct arena *arena, const struct verification *result,
                                    const char *problem)
{
    struct json_writer *writer = json_begin(arena, JSON_INDENTED);

    json_open_object(writer, NULL);
    json_put_bool(writer, "ok", !problem);
    json_put_string(writer, "problem", problem);
    json_put_u64(writer, "records", result->records);
    json_put_u64(writer, "firstSeq", result->first_seq);
    json_put_u64(writer, "lastSeq", result->last_seq);
    json_put_u64(writer, "tornLines", result->torn_lines);
    json_put_string(writer, "head", problem || result->records == 0 ? NULL : result->head.hex);
    json_put_u64(writer, "keptHeadSeq", result->kept_seq);
    json_close_object(writer);
    printf("%s", json_end(writer).data);
}

bool audit_verify(const struct audit_call *call, struct error *err)
{
    struct verification result;
    const bool holds = log_verify(&call->log, call->operand, &result, err);

    if (call->json && (holds || result.broken))
        print_verification_json(call->arena, &result, holds ? NULL : err->message);
    if (call->json || !holds)
        return holds;
    printf("The chain holds: %" PRIu64 " records", result.records);
    if (result.records > 0)
        printf(", from %" PRIu64 " to %" PRIu64, result.first_seq, result.last_seq);
    if (result.torn_lines > 0)
        printf(", and %" PRIu64 " torn line(s)", result.torn_lines);
    if (result.kept_seq == 0 && !call->operand)
        printf(". No head is kept for this log, so a cut tail would not show");
    printf(".\nhead %s\n", result.records > 0 ? result.head.hex : "none");
    return true;
}

bool audit_reset(const struct audit_call *call, struct error *err)
{
    struct chain_reset reset;

    if (!chain_reset(call->arena, &call->log, &reset, err))
        return false;
    printf("A new chain has begun. The old log is in %s\n", reset.archive);
    return true;
}

static tally_list lifetimes(const struct log_stats *stats)
{
    static const struct tally percentiles[] = {{"min", 0}, {"median", 50}, {"p95", 95}, {"max", 100}};
    tally_list figures = {0};

    FOR_EACH_IN_ARRAY (percentile, percentiles)
        if (stats->lifetimes_ms.count > 0)
            LIST_PUSH(
                stats->arena, figures,
                (struct tally){percentile->name,
                               stats->lifetimes_ms
                                   .items[((stats->lifetimes_ms.count - 1) * percentile->count + 50) / 100]});
    return figures;
}

struct section {
    const char *key, *title;
    tally_list tallies;
};

static void print_stats_json(const struct log_stats *stats, const struct section *sections, size_t count)
{
    struct json_writer *writer = json_begin(stats->arena, JSON_INDENTED);

    json_open_object(writer, NULL);
    json_put_u64(writer, "executions", stats->executions);
    for (size_t i = 0; i < count; i++) {
        json_open_object(writer, sections[i].key);
        FOR_EACH (tally, sections[i].tallies)
            json_put_u64(writer, tally->name, tally->count);
        json_close_object(writer);
    }
    json_put_u64(writer, "failedTeardowns", stats->failed_teardowns);
    json_close_object(writer);
    printf("%s", json_end(writer).data);
}

static void print_stats_table(const struct log_stats *stats, const struct section *sections, size_t count)
{
    struct table table = {.arena = stats->arena, .indent = ""};

    TABLE_ADD(&table, "executions", "", arena_format(stats->arena, "%" PRIu64, stats->executions));
    for (size_t i = 0; i < count; i++) {
        if (sections[i].tallies.count == 0)
            TABLE_ADD(&table, sections[i].title, "none");
        FOR_EACH (tally, sections[i].tallies)
            TABLE_ADD(&table, tally == sections[i].tallies.items ? sections[i].title : "", tally->name,
                      arena_format(stats->arena, "%" PRIu64, tally->count));
    }
    TABLE_ADD(&table, "failed teardowns", "",
              arena_format(stats->arena, "%" PRIu64, stats->failed_teardowns));
    table_print(&table);
}

bool audit_stats(const struct audit_call *call, struct error *err)
{
    struct log_stats stats = {.arena = call->arena};

    if (!log_stats(call->log.path, &call->filter, &stats, err))
        return false;
    if (call->prometheus) {
        audit_print_prometheus(&stats, lifetimes(&stats));
        return true;
    }

    const struct section sections[] = {
        {"endings", "endings", stats.endings},
        {"capsHit", "caps hit", stats.caps_hit},
        {"lifetimeMs", "lifetime in ms", lifetimes(&stats)},
        {"secrets", "secrets present", stats.secrets},
        {"denied", "denied destinations", stats.denied},
    };
    (call->json ? print_stats_json : print_stats_table)(&stats, sections, COUNT_OF(sections));
    return true;
}
