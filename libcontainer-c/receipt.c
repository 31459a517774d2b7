/* A container's receipt, from whichever of the warden and `delete` gets to write it. */
#include "libcontainer-c/lifecycle.h"

#include "base/log.h"
#include "base/text.h"
#include "hooks/hooks.h"
#include "libcontainer-c/audit/query.h"

struct search {
    const char *execution;
    bool found;
};

static void look_for_receipt(void *context, struct bytes line, const struct json *record)
{
    struct search *search = context;

    (void)line;
    search->found |= text_equal(record_text(record, "event"), "end") &&
                     text_equal(record_text(record, "execution"), search->execution);
}

/* Whoever tried before may have been killed between the log and the state store. Only the log can tell. */
static bool is_in_log(const struct container *container)
{
    const struct provenance *provenance = &container->record.provenance;
    struct search search = {.execution = provenance->execution};
    struct error unread;

    return store_note_receipt_attempt(container) &&
           log_query(provenance->log.path, &(struct record_filter){.since = container->record.created},
                     look_for_receipt, &search, &unread) &&
           search.found;
}

bool receipt_append(struct container *container, struct bytes *receipt, struct error *err)
{
    struct record *record = &container->record;

    if (!record->receipt_written)
        record->receipt_written = is_in_log(container) || audit_end(container->arena, &record->provenance,
                                                                    record->outcome, receipt, err);
    return record->receipt_written;
}

/* The outcome is saved too, so that `delete` can write the receipt if the log has no room for it now. */
struct bytes receipt_write(struct container *container)
{
    struct record *record = &container->record;
    struct bytes receipt = {0};
    struct error err;

    record->phase = PHASE_ENDED;
    if (!receipt_append(container, &receipt, &err))
        log_warning("%s", err.message);
    if (!store_save(container, &err))
        log_warning("%s", err.message);
    return receipt;
}

void receipt_announce(const struct container *container, struct bytes receipt)
{
    struct error err;

    if (receipt.data && container->record.on_end &&
        !hooks_run_on_end(container->record.on_end, receipt, &err))
        log_warning("%s", err.message);
}
