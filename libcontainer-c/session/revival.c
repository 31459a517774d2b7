#include "libcontainer-c/session/revival.h"

#include "base/fd.h"
#include "base/parts.h"
#include "base/text.h"
#include "libcontainer-c/protocol/snapshot.h"
#include "libcontainer-c/storage/snapshot.h"
#include "spec/narrowing.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

bool lasting_recipe(struct arena *arena, const struct runtime *runtime, const char *id,
                    struct sandbox_recipe *recipe, struct error *err)
{
    OWNED_FD warden = lasting_connect(runtime, id, err);
    struct session_end end;
    struct bytes text;

    if (warden < 0)
        return false;
    if (session_call(arena, warden, &(struct session_request){.ask = ASK_RECIPE}, &text, &end))
        return sandbox_recipe_parse(arena, text, recipe, err);
    *err = end.error;
    err->code = end.status == SESSION_SANDBOX_GONE ? ENOENT : 0;
    return false;
}

bool lasting_compose(const struct sandbox_recipe *recipe, const char *snapshot, enum descent descent,
                     struct admission *rules, struct lasting_options *options, struct error *err)
{
    *options = (struct lasting_options){.once = recipe->once,
                                        .settings = recipe->record.settings,
                                        .chosen = rules,
                                        .allow_out = recipe->allow_out,
                                        .deny_out = recipe->deny_out,
                                        .descent = descent,
                                        .ancestor = recipe};
    options->once.lasting = true;
    options->once.image = snapshot;
    options->once.image_tenant = options->settings.tenant;
    if (descent == DESCENT_FORK)
        options->settings.fingerprint = NULL;
    return profile_narrow_network(admission_edit_profile(rules), recipe->allow_out, recipe->deny_out,
                                  &(bool){false}, err);
}

bool lasting_revive(struct arena *arena, const struct runtime *runtime, const struct sandbox_recipe *recipe,
                    const char *snapshot, enum descent descent, struct session_record *record,
                    struct error *err)
{
    OWNED_ADMISSION rules = admission_begin(arena, TO_CREATE);
    struct runtime as_made = *runtime;
    struct lasting_options options;

    as_made.policy = recipe->policy;
    as_made.profile = recipe->record.profile;
    as_made.systemd_cgroup = recipe->systemd_cgroup;
    return admission_choose_profile(&rules, &as_made, err) &&
           lasting_compose(recipe, snapshot, descent, &rules, &options, err) &&
           lasting_create(arena, &as_made, &options, record, &(bool){false}, err);
}

bool lasting_list_stale(struct arena *arena, const char *tenant, const char *snapshot, string_list *stale,
                        struct error *err)
{
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    struct image image;

    if (!image_store_open(arena, runtime_images(arena), &store, err))
        return false;
    if (!image_find(arena, &store, tenant, snapshot, &image, err))
        return err->code == ENOENT && fail(err, "there is no snapshot \"%.200s\"", snapshot);
    return snapshot_list_stale(arena, &store, &image, stale, err);
}

bool lasting_rewind(struct arena *arena, const struct runtime *runtime, const char *id, const char *snapshot,
                    string_list *stale, struct error *err)
{
    struct session_record record;
    struct sandbox_recipe recipe;

    return lasting_recipe(arena, runtime, id, &recipe, err) &&
           lasting_list_stale(arena, recipe.record.settings.tenant, snapshot, stale, err) &&
           lasting_revive(arena, runtime, &recipe, snapshot, DESCENT_REWIND, &record, err);
}

bool lasting_remove_snapshot(const char *tenant, const char *name, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;

    return image_store_open(&arena, runtime_images(&arena), &store, err) &&
           image_remove(&store, tenant, name, err);
}

const char *parked_name(struct arena *arena, const char *id)
{
    return arena_format(arena, PARKED_PREFIX "%s", id);
}

/* Only a warden writes the details of a snapshot with such a name, so no tenant can forge a recipe. */
static bool is_parked(const struct image *image)
{
    return image->kind == IMAGE_SNAPSHOT && image->details && text_starts_with(image->name, PARKED_PREFIX);
}

bool parked_read(struct arena *arena, const char *tenant, const char *id, struct sandbox_recipe *recipe,
                 struct error *err)
{
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    struct image image;

    if (!image_store_open(arena, runtime_images(arena), &store, err))
        return false;
    if (!image_find(arena, &store, tenant, parked_name(arena, id), &image, err)) {
        if (err->code != ENOENT)
            return false;
    } else if (is_parked(&image) && !image.tenant == !tenant) {
        return sandbox_recipe_parse(arena, part_of_text(image.details), recipe, err);
    }
    fail(err, "there is no such sandbox");
    err->code = ENOENT;
    return false;
}

/* For a moment, a sandbox that is being parked or resumed is both alive and parked. */
static bool is_listed(session_record_list records, const char *id)
{
    FOR_EACH (record, records)
        if (text_equal(record->id, id))
            return true;
    return false;
}

/* Whoever cannot look into the store has parked nothing in it, and a listing should not create one. */
bool parked_list(struct arena *arena, const char *tenant, session_record_list *records, struct error *err)
{
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    const char *path = runtime_images(arena);
    image_list images;

    if (!path || access(path, R_OK) < 0)
        return true;
    if (!image_store_open(arena, path, &store, err) ||
        !(tenant ? images_list(arena, &store, tenant, &images, err)
                 : images_list_all(arena, &store, &images, err)))
        return false;
    FOR_EACH (image, images) {
        struct sandbox_recipe recipe;

        if (!is_parked(image) || is_listed(*records, image->sandbox))
            continue;
        if (!sandbox_recipe_parse(arena, part_of_text(image->details), &recipe, err))
            return fail_within(err, "%s", image->name);
        LIST_PUSH(arena, *records, recipe.record);
    }
    if (records->count > 1)
        qsort(records->items, records->count, sizeof *records->items, session_record_compare);
    return true;
}
