/* Makes a snapshot of the warden's own sandbox. These calls take long. */
#include "libcontainer-c/session/server/internal.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/sandbox/snapshot_secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static struct image describe_image(const struct server *server, const char *name)
{
    const struct admission *admission = &server->init->sandbox->admission;
    struct image image = admission->image;

    if (!image.name) {
        image.rootfs = server->init->sandbox->options->once->rootfs ? admission->rootfs : NULL;
        image.bottom = image.rootfs ? BOTTOM_ROOTFS : BOTTOM_HOST_BASE;
    }
    image.name = name;
    image.tenant = server->record.settings.tenant;
    image.kind = IMAGE_SNAPSHOT;
    image.sandbox = server->record.id;
    image.digest = image.details = NULL;
    image.created_ms = 0;
    return image;
}

/* All is read from the sandbox's own layer, which can outlast the sandbox. */
static bool describe_files(struct arena *arena, const char *layer, struct baseline *baseline,
                           struct snapshot *snapshot, struct error *err)
{
    struct bytes offset;

    snapshot->root = (struct snapshot_part){.upper = path_resolve(arena, layer, "upper"),
                                            .manifest = path_resolve(arena, layer, "manifest")};
    if (file_read(arena, AT_FDCWD, path_resolve(arena, layer, "id-offset"), 16, &offset, err))
        snapshot->rules.id_offset = (uint32_t)strtoul(offset.data, NULL, 10);
    else if (err->code != ENOENT)
        return false;
    if (!baseline_open(AT_FDCWD, path_resolve(arena, layer, PROJECT_BASELINE), baseline, err))
        return err->code == ENOENT;
    snapshot->baseline = baseline;
    snapshot->project = (struct snapshot_part){.upper = path_resolve(arena, layer, PROJECT_UPPER),
                                               .manifest = path_resolve(arena, layer, "project-manifest")};
    return true;
}

bool recipe_describe(struct arena *arena, const struct server *server, bool as_parked, struct bytes *text,
                     struct error *err)
{
    struct sandbox_recipe recipe = *server->recipe;

    recipe.record = as_parked ? server->record : lifetime_record(arena, server);
    recipe.left_ms = lifetime_left(server);
    if (as_parked) {
        recipe.record.paused = true;
        recipe.record.end_ms = 0;
    }
    return sandbox_recipe_format(arena, &recipe, text, err);
}

bool snapshot_take(struct arena *arena, const struct server *server, const struct snapshot_order *order,
                   int copied, struct snapshot_summary *summary, struct error *err)
{
    const struct sandbox *sandbox = server->init->sandbox;
    const char *name =
        order->parks ? arena_format(arena, PARKED_PREFIX "%s", server->record.id) : order->name;
    CLEANUP(baseline_close) struct baseline baseline = {0};
    struct bytes recipe = {0};
    OWNED_SNAPSHOT snapshot = {
        .image = describe_image(server, name),
        .storage_limit = server->record.settings.tenant ? sandbox->profile->max_storage : NO_LIMIT,
        .store = NO_IMAGE_STORE,
    };

    if (sandbox->profile->backend == BACKEND_MICROVM) {
        fail(err, "a sandbox in a microVM cannot have snapshots: its kernel may hold writes back");
        err->code = EOPNOTSUPP;
        return false;
    }
    if ((order->parks && !recipe_describe(arena, server, true, &recipe, err)) ||
        !describe_files(arena, server->init->launch.own_layer, &baseline, &snapshot, err) ||
        !snapshot_copy_screened(arena, server->init, &snapshot,
                                order->salvages ? SECRET_IS_LEFT_OUT : SECRET_REFUSES, err))
        return false;
    if (copied >= 0)
        (void)send(copied, "", 1, MSG_NOSIGNAL);
    snapshot.image.details = recipe.data;
    if (!snapshot_save(arena, &snapshot, order->replaces || order->parks ? IMAGE_REPLACE : IMAGE_NEW, err))
        return false;
    *summary =
        (struct snapshot_summary){name, snapshot.image.digest, server->record.id, snapshot.image.created_ms};

    const char *omissions = snapshot_report_omissions(arena, server->init, &snapshot);
    *err = (struct error){0};
    text_format(err->message, sizeof err->message, "%s", omissions ? omissions : "");
    return true;
}

static bool keep_files(const struct server *server, const struct snapshot_order *order, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct snapshot_summary summary;

    return snapshot_take(&arena, server, order, -1, &summary, err) ||
           fail_within(err, "the sandbox's files could not be kept");
}

bool server_park(const struct server *server, struct error *err)
{
    return keep_files(server, &(struct snapshot_order){.parks = true, .salvages = true}, err);
}

bool server_rescue(const struct server *server, const char *name, struct error *err)
{
    struct snapshot_order order = {.replaces = true, .salvages = true};
    const struct client *client = NULL;

    TAILQ_FOREACH (client, &server->clients, of_server)
        if (client->phase == CLIENT_DESTROYING)
            return true;
    text_format(order.name, sizeof order.name, "%s", name);
    return !server->init->sandbox->project || keep_files(server, &order, err);
}
