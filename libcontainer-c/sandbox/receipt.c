/* A container's receipt, from whichever of the warden, `delete` and `gc` gets to write it. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/log.h"
#include "hooks/hooks.h"
#include "libcontainer-c/audit/query.h"
#include "libcontainer-c/audit/work.h"

/* Whoever tried before may have been killed between the log and the state store. Only the log can tell
 * whether the receipt is there. */
static bool receipt_append(struct container *container, struct bytes *receipt, struct error *err)
{
    struct record *record = &container->record;
    const struct provenance *provenance = &record->provenance;

    if (!record->receipt_written && store_note_receipt_attempt(container) &&
        !log_holds(provenance->log.path, "end", "execution", provenance->execution, &record->receipt_written,
                   err))
        return false;
    if (!record->receipt_written)
        record->receipt_written = audit_end(container->arena, provenance, record->outcome, receipt, err);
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

/* Without the sums the receipt is still written, since it matters more than they do. */
static const struct work_totals *recount_work(const struct container *container)
{
    struct work_totals *totals = arena_alloc(container->arena, 1, sizeof *totals);
    struct error err;

    if (work_recount(&container->record.provenance, totals, &err))
        return totals;
    log_warning("%s", err.message);
    return NULL;
}

static void write_down_loss(struct container *container)
{
    struct record *record = &container->record;
    struct error err;
    const bool dead = container_stop(container, &err);
    const struct cgroup_usage usage = cgroup_is_still_ours(&record->allocation.cgroup)
                                          ? cgroup_read_usage(&record->allocation.cgroup)
                                          : (struct cgroup_usage){0};

    record->phase = PHASE_ENDED;
    record->outcome = arena_alloc(container->arena, 1, sizeof *record->outcome);
    *record->outcome = (struct outcome){
        .ending = ENDING_LOST,
        .reason = container->of_earlier_boot ? "the host was restarted" : "the warden died",
        .cpu_ms = {usage.cpu_ns > 0, (int64_t)(usage.cpu_ns / 1000000)},
        .peak_memory_bytes = {usage.peak_memory > 0, (int64_t)usage.peak_memory},
        .work = record->provenance.lasting ? recount_work(container) : NULL,
        .changes = changes_applied(container->arena, container->directory),
        .teardown = dead ? TEARDOWN_CLEAN : arena_strdup(container->arena, err.message),
    };
}

bool receipt_make_good(struct container *container, struct error *err)
{
    struct record *record = &container->record;
    struct bytes receipt = {0};
    struct error unsaved;

    if (record->receipt_written)
        return true;
    if (!record->outcome)
        write_down_loss(container);

    const bool written = receipt_append(container, &receipt, err);
    if (!store_save(container, &unsaved))
        log_warning("%s", unsaved.message);
    receipt_announce(container, receipt);
    return written || record->never_started;
}

void receipt_announce(const struct container *container, struct bytes receipt)
{
    struct error err;

    if (receipt.data && container->record.on_end &&
        !hooks_run_on_end(container->record.on_end, receipt, &err))
        log_warning("%s", err.message);
}

bool sandbox_settle_receipt(struct sandbox *sandbox, struct error *err)
{
    struct container *container = &sandbox->container;
    struct record *record = &container->record;

    if (record->receipt_written || !record->outcome)
        return true;
    if (!receipt_append(container, &sandbox->receipt, err))
        return fail_within(err, "the receipt could not be written (\"runcage gc\" tries again)");

    const bool saved = store_save(container, err);
    receipt_announce(container, sandbox->receipt);
    return saved;
}

void refusal_log(const struct provenance *provenance, const struct verdict *verdict)
{
    struct error err;

    if (verdict->refusal.reason && !audit_refused(provenance, &verdict->refusal, &err))
        log_warning("%s", err.message);
}
