/* A container's receipt, from whichever of the warden and `delete` gets to write it. */
#include "libcontainer-c/lifecycle.h"

#include "base/log.h"
#include "hooks/hooks.h"

/* The outcome is saved too, so that `delete` can write the receipt if the log has no room for it now. */
struct bytes receipt_write(struct container *container)
{
    struct record *record = &container->record;
    struct bytes receipt = {0};
    struct error err;

    record->phase = PHASE_ENDED;
    if (!record->receipt_written) {
        record->receipt_written =
            audit_end(container->arena, &record->provenance, record->outcome, &receipt, &err);
        if (!record->receipt_written)
            log_warning("%s", err.message);
    }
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
