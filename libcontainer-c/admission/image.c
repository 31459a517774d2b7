#include "libcontainer-c/admission/image.h"

#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/admission/host_base/host_base.h"
#include "libcontainer-c/isolation/login.h"
#include "libcontainer-c/storage/image_pull.h"
#include "libcontainer-c/storage/stack.h"

#include <errno.h>
#include <string.h>

static struct image_plan plan_layers(struct arena *arena, const struct image_store *store,
                                     const struct image *image)
{
    struct image_plan plan = {.store = store->path,
                              .stands_alone = image->bottom == BOTTOM_NOTHING,
                              .is_foreign = image->kind == IMAGE_PULLED || image->kind == IMAGE_IMPORTED};

    for (size_t i = image->layers.count; i-- > 0;) {
        const char *tree = layer_tree(arena, store, image->layers.items[i]);

        LIST_PUSH(arena, plan.layers, tree + strlen(plan.store) + 1);
    }
    return plan;
}

/* For any bottom but the host base. */
static const char *prepare_bottom(struct arena *arena, const struct image *image, struct error *err)
{
    const char *empty = runtime_empty_root(arena);

    if (image->bottom == BOTTOM_ROOTFS)
        return image->rootfs || fail(err, "its record names no rootfs") ? image->rootfs : NULL;

    const mode_t callers_mask = umask(022);
    const bool made = directory_make(empty, 0755, err);
    umask(callers_mask);
    return made ? empty : NULL;
}

static void set_variable(struct admission *admission, const char *name, const char *value)
{
    string_list *env = &admission->config.process->env;

    *env = environment_without(admission->arena, *env, name);
    LIST_PUSH(admission->arena, *env, arena_format(admission->arena, "%s=%s", name, value));
}

bool image_base_prepare(struct admission *admission, const char *tenant, const char *name, struct error *err)
{
    struct arena *arena = admission->arena;

    if (!image_store_open(arena, runtime_images(arena), &admission->images, err) ||
        !image_find(arena, &admission->images, tenant, name, &admission->image, err))
        return false;

    const struct image_plan plan = plan_layers(arena, &admission->images, &admission->image);
    const char *bottom = admission->config.root.path = admission->image.bottom == BOTTOM_HOST_BASE
                                                           ? host_base_prepare(admission, err)
                                                           : prepare_bottom(arena, &admission->image, err);
    const char *home = environment_find(admission->image.env, "HOME");

    if (!bottom || (admission->image_view = stack_view(&plan, bottom, runtime_is_rootless(), err)) < 0)
        return fail_within(err, "image \"%s\"", admission->image.name);

    /* The config's HOME decides which directory stays writable in a read-only root. */
    if (!text_is_empty(home))
        set_variable(admission, "HOME", home);
    return true;
}

bool image_base_choose_user(struct admission *admission, struct error *err)
{
    const struct image *image = &admission->image;
    const struct setup lookup = {
        .arena = admission->arena, .root = admission->image_view, .open_script = rootfs_read_regular};
    struct process_config *process = admission->config.process;
    struct login login;

    if (text_is_empty(image->user))
        return true;
    if (!user_find(&lookup, image->user, &login, err))
        return fail(err, "the USER of image \"%s\": %s", image->name, err->message);
    if (runtime_is_rootless() && (login.user.uid != 0 || login.user.gid != 0))
        return fail(err, "image \"%s\" has USER %s, and without root a sandbox has only user 0, so use sudo",
                    image->name, image->user);
    if (!runtime_is_rootless())
        process->user = login.user;
    if (login.user.uid != 0)
        process->capabilities = (struct capabilities){.bounding = process->capabilities.bounding};
    set_variable(admission, "USER", login.name);
    set_variable(admission, "LOGNAME", login.name);
    if (text_is_empty(environment_find(image->env, "HOME")))
        set_variable(admission, "HOME", text_equal(login.home, "/") ? "/workspace" : login.home);
    return true;
}

const char *image_base_workdir(struct arena *arena, const struct image *image)
{
    const char *path = image->workdir ? path_clean(arena, image->workdir) : "/";

    return path[1] ? path : NULL;
}

/* env.allow keeps out what an engine copies from its host. An image's variables are part of the image, as its
 * files are, so they are not judged. Only runcage's own names are closed to them. */
void image_base_populate(struct admission *admission)
{
    struct verdict *verdict = &admission->verdict;
    string_list env = {0};

    verdict->plan.sandbox.image = plan_layers(admission->arena, &admission->images, &admission->image);
    FOR_EACH (variable, admission->image.env) {
        if (**variable != '=' && strchr(*variable, '=') && !text_starts_with(*variable, "RUNCAGE_"))
            LIST_PUSH(admission->arena, env, *variable);
    }
    if (env.count < admission->image.env.count)
        LIST_PUSH(admission->arena, verdict->decisions,
                  (struct decision){"dropped", "env of the image", "enforce",
                                    "those that are malformed, or whose name starts with RUNCAGE_"});
    LIST_PUSH_ALL(admission->arena, env, verdict->plan.process.granted_env);
    verdict->plan.process.granted_env = env;
}

int image_base_open(struct arena *arena, const char *name, struct image *image, struct error *err)
{
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;

    if (!image_store_open(arena, runtime_images(arena), &store, err) ||
        !image_find(arena, &store, NULL, name, image, err))
        return -1;

    const struct image_plan plan = plan_layers(arena, &store, image);
    const char *bottom = prepare_bottom(arena, image, err);
    return bottom ? stack_view(&plan, bottom, runtime_is_rootless(), err) : -1;
}

bool image_base_is_stored(const char *name)
{
    OWNED_ARENA arena = {0};
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    struct image image;
    struct error absent;

    return image_store_open(&arena, runtime_images(&arena), &store, &absent) &&
           image_find(&arena, &store, NULL, name, &image, &absent);
}

bool image_base_obtain(const char *name, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    struct image image;

    return image_store_open(&arena, runtime_images(&arena), &store, err) &&
           (image_find(&arena, &store, NULL, name, &image, err) ||
            (err->code == ENOENT &&
             image_pull(&arena, &store, name, (struct image_options){0}, &image, err)));
}
