/* `audit list`. */
#include "cmd/runcage/audit.h"

#include "base/clock.h"
#include "base/text.h"
#include "cmd/runcage/table.h"
#include "libcontainer-c/audit/search.h"

#include <string.h>
#include <time.h>

enum { COLUMN_POD = 9, COLUMN_IMAGE };

struct rows {
    const struct audit_call *call;
    struct table table;
    uint64_t printed;
    struct timestamp booted;
    bool has_pod, has_image;
};

static struct timestamp time_of_boot(void)
{
    struct timespec up;

    clock_gettime(CLOCK_BOOTTIME, &up);
    return clock_timestamp_ago(up.tv_sec * 1000 + up.tv_nsec / 1000000);
}

/* A restart of the host ends every container, and as a rule takes with it the state from which `gc` would
 * write their receipts. About another host's log, nothing can be said. */
static const char *state_of(const struct rows *rows, const struct json *record)
{
    if (record_ending(record))
        return record_ending(record);
    return rows->call->is_own_log && strcmp(record_text(record, "time"), rows->booted.text) >= 0
               ? STATE_RUNNING
               : STATE_UNKNOWN;
}

static void add_row(struct rows *rows, const struct json *record)
{
    OWNED_ARENA arena = {0};
    const bool in_pod = record_text(record, "pod.name");

    rows->has_pod |= in_pod;
    rows->has_image |= record_text(record, "image.name") != NULL;
    TABLE_ADD(&rows->table, audit_cell(&arena, record, "time", 19),
              audit_cell(&arena, record, "execution", 12), audit_cell(&arena, record, "container", 20),
              audit_cell(&arena, record, "profile", 20), audit_cell(&arena, record, "principal", 24),
              state_of(rows, record), audit_cell(&arena, record, "exitCode", 4),
              audit_cell(&arena, record, "usage.wallMs", 12), audit_cell(&arena, record, "program", 40),
              in_pod ? arena_format(&arena, "%s/%s", audit_cell(&arena, record, "pod.namespace", 63),
                                    audit_cell(&arena, record, "pod.name", 63))
                     : "-",
              audit_cell(&arena, record, "image.name", 128));
}

static void list_one(void *context, struct bytes line, const struct json *record)
{
    struct rows *rows = context;
    const char *wanted = rows->call->filter.ending;

    if (wanted && !text_equal(wanted, state_of(rows, record)))
        return;
    if (rows->call->json)
        audit_print_item(&rows->printed, line);
    else
        add_row(rows, record);
}

bool audit_state_is_unended(const char *state)
{
    return text_equal(state, STATE_RUNNING) || text_equal(state, STATE_UNKNOWN);
}

/* A program that reads the JSON counts on each record having an ending, unless it has asked for others. */
bool audit_list(const struct audit_call *call, struct error *err)
{
    struct rows rows = {
        .call = call, .table = {.arena = call->arena, .indent = ""}, .booted = time_of_boot()};
    OWNED_SEARCH search = NEW_SEARCH(call->arena);
    struct record_filter of_starts = call->filter;
    const bool only_unended = audit_state_is_unended(call->filter.ending);
    const bool with_unended = only_unended || (!call->filter.ending && !call->json);

    of_starts.ending = NULL;
    TABLE_ADD(&rows.table, "TIME (UTC)", "EXECUTION", "CONTAINER", "PROFILE", "PRINCIPAL", "ENDING", "STATUS",
              "WALL MS", "PROGRAM", "POD", "IMAGE");
    if (!search_open(&search, call->log.path, call->is_own_log, err) ||
        (!only_unended && !search_ended(&search, &call->filter, call->last, list_one, &rows, err)) ||
        (with_unended && !search_unended(&search, &of_starts, list_one, &rows, err)))
        return false;
    /* Most hosts have no pods, and not every engine names the image. */
    FOR_EACH (row, rows.table.rows) {
        const char *image = rows.has_image ? row->cells[COLUMN_IMAGE] : NULL;
        row->cells[COLUMN_IMAGE] = NULL;
        row->cells[rows.has_pod ? COLUMN_IMAGE : COLUMN_POD] = image;
    }
    if (call->json)
        audit_end_items(rows.printed);
    else
        table_print(&rows.table);
    return true;
}
