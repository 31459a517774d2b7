/* A tenant's snapshots, and the sandboxes that start from one with an earlier sandbox's recipe. */
#include "cmd/launcher/worker.h"

#include "base/log.h"
#include "base/text.h"
#include "cmd/launcher/quota.h"
#include "cmd/launcher/warden.h"
#include "libcontainer-c/protocol/snapshot.h"
#include "libcontainer-c/session/revival.h"

#include <errno.h>

int worker_list_snapshots(struct worker *worker)
{
    struct error *err = &worker->message.answer.error;
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    snapshot_list snapshots = {0};
    image_list images;

    if (!image_store_open(worker->arena, runtime_images(worker->arena), &store, err) ||
        !images_list(worker->arena, &store, worker->message.caller.key.tenant, &images, err))
        return -1;
    FOR_EACH (image, images)
        if (image->kind == IMAGE_SNAPSHOT && !text_starts_with(image->name, PARKED_PREFIX))
            LIST_PUSH(
                worker->arena, snapshots,
                (struct snapshot_summary){image->name, image->digest, image->sandbox, image->created_ms});
    return worker_write(worker, &snapshot_list_schema, &snapshots);
}

/* Another tenant's sandbox gets the same answer as one that never was. */
static bool fail_to_find(struct worker *worker)
{
    if (worker->message.answer.error.code == ENOENT)
        (void)worker_fail(worker, ANSWER_NO_SANDBOX, "there is no such sandbox");
    return false;
}

static bool revive(struct worker *worker, struct sandbox_recipe *recipe, const char *snapshot,
                   enum descent descent, uint64_t timeout_ms, struct session_record *record)
{
    struct error *err = &worker->message.answer.error;
    struct lasting_options options;
    struct admission rules;

    recipe->record.settings.name = NULL;
    if (timeout_ms > 0)
        recipe->record.settings.timeout_ms = timeout_ms;
    return rules_for_profile(worker->arena, worker->launcher, recipe->record.profile, &rules, err) &&
           lasting_compose(recipe, snapshot, descent, &rules, &options, err) &&
           worker_start_composed(worker, NULL, &rules, &options, record);
}

static bool fork_sandbox(struct worker *worker, const struct sandbox_request *asked,
                         struct session_record *record)
{
    const struct runtime *runtime = &worker->launcher->settings.runtime;
    struct error *err = &worker->message.answer.error;
    struct sandbox_recipe recipe;

    if (!lasting_read(worker->arena, runtime, asked->ancestor, record, err))
        return fail_to_find(worker);
    if (!text_equal(record->settings.tenant, worker->message.caller.key.tenant)) {
        err->code = ENOENT;
        return fail_to_find(worker);
    }
    return lasting_recipe(worker->arena, runtime, asked->ancestor, &recipe, err)
               ? revive(worker, &recipe, asked->image, DESCENT_FORK, asked->settings.timeout_ms, record)
               : fail_to_find(worker);
}

/* Of two requests at once, the second waits, and then finds the sandbox alive. */
static bool resume_parked(struct worker *worker, const struct sandbox_request *asked,
                          struct session_record *record)
{
    const char *tenant = worker->message.caller.key.tenant, *id = asked->ancestor;
    const char *snapshot = parked_name(worker->arena, id);
    struct error *err = &worker->message.answer.error, unremoved;
    OWNED_QUOTA turn = {.file = -1};
    struct sandbox_recipe recipe;

    if (!quota_open(&turn, worker->message.caller.tenant, err) || !quota_lock_name(&turn, snapshot, err))
        return false;
    if (lasting_read(worker->arena, &worker->launcher->settings.runtime, id, record, err) &&
        text_equal(record->settings.tenant, tenant))
        return true;
    if (!parked_read(worker->arena, tenant, id, &recipe, err))
        return fail_to_find(worker);
    if (!revive(worker, &recipe, snapshot, DESCENT_RESUMPTION, asked->settings.timeout_ms, record))
        return false;
    if (!lasting_remove_snapshot(tenant, snapshot, &unremoved))
        log_warning("%s", unremoved.message);
    return true;
}

int worker_revive(struct worker *worker)
{
    struct sandbox_request asked;
    struct session_record record;

    if (!worker_read(worker, &sandbox_request_schema, &asked))
        return -1;
    if (!asked.ancestor || !lasting_is_id(asked.ancestor))
        return worker_fail(worker, ANSWER_NO_SANDBOX, "there is no such sandbox");
    return (asked.image ? fork_sandbox : resume_parked)(worker, &asked, &record) &&
                   worker_give_tokens(worker, record.id)
               ? worker_write(worker, &session_record_schema, &record)
               : -1;
}
