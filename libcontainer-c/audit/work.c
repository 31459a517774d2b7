#include "libcontainer-c/audit/work.h"

#include "base/text.h"
#include "libcontainer-c/audit/query.h"

#include <errno.h>
#include <string.h>

void work_add_transfer(struct work_totals *totals, const struct transfer *transfer)
{
    struct transfer_totals *sums = transfer->direction == TRANSFER_IN ? &totals->in : &totals->out;

    sums->files += transfer->complete || transfer->bytes > 0;
    sums->bytes += transfer->bytes;
}

/* A start that has no end so far. */
struct unended {
    char id[EXECUTION_ID_DIGITS + 1];
    bool is_transfer;
    enum transfer_direction direction;
};

struct recount {
    struct arena *arena;
    const char *execution;
    struct work_totals *totals;
    LIST(struct unended) unended;
};

static void note_end(struct recount *recount, const char *id)
{
    FOR_EACH (start, recount->unended) {
        if (text_equal(start->id, id)) {
            *start = recount->unended.items[--recount->unended.count];
            return;
        }
    }
}

static struct transfer read_transfer(const struct json *record)
{
    const char *digits = record_text(record, "bytes");
    struct transfer transfer = {
        .direction = text_equal(record_text(record, "direction"), "in") ? TRANSFER_IN : TRANSFER_OUT,
        .complete = text_equal(record_text(record, "result"), "complete"),
    };

    if (!digits || !number_parse_u64(digits, &transfer.bytes))
        transfer.bytes = 0;
    return transfer;
}

static void count_record(void *context, struct bytes line, const struct json *record)
{
    struct recount *recount = context;
    const char *event = record_text(record, "event");
    const bool is_transfer = record_text(record, "transfer") != NULL;
    const char *id = record_text(record, is_transfer ? "transfer" : "exec");
    const struct transfer transfer = read_transfer(record);
    struct unended start = {.is_transfer = is_transfer, .direction = transfer.direction};

    (void)line;
    if (!id || !text_equal(record_text(record, "execution"), recount->execution))
        return;
    text_format(start.id, sizeof start.id, "%s", id);
    if (text_equal(event, "exec") || text_equal(event, "file"))
        LIST_PUSH(recount->arena, recount->unended, start);
    if (text_equal(event, "exec-end") || text_equal(event, "file-end"))
        note_end(recount, id);
    if (text_equal(event, "file-end"))
        work_add_transfer(recount->totals, &transfer);
    recount->totals->commands += text_equal(event, "exec");
}

static bool look_at_line(void *context, const struct log_line *line, struct error *err)
{
    struct recount *recount = context;

    return !strstr(line->text.data, recount->execution) ||
           record_query_line(&(struct record_query){&(struct record_filter){0}, count_record, recount}, line,
                             err);
}

bool work_recount(const struct provenance *provenance, struct work_totals *totals, struct error *err)
{
    static const struct outcome lost = {.ending = ENDING_LOST, .reason = "its warden did not record its end"};
    OWNED_ARENA arena = {0};
    struct recount recount = {.arena = &arena, .execution = provenance->execution, .totals = totals};

    *totals = (struct work_totals){0};
    if (!log_read(provenance->log.path, look_at_line, &recount, err) && err->code != ENOENT)
        return false;
    FOR_EACH (start, recount.unended) {
        const struct transfer transfer = {.id = start->id, .direction = start->direction};
        struct provenance exec = *provenance;

        exec.exec = start->id;
        if (!(start->is_transfer ? audit_file_end(provenance, &transfer, err)
                                 : audit_exec_end(&exec, &lost, err)))
            return false;
    }
    return true;
}
