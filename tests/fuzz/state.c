/* The state store's state.json and terms.json, as a crash or a disk may have left them. */
#include "tests/fuzz/support/fuzz.h"

#include "base/path.h"
#include "libcontainer-c/state/store.h"

#include <fcntl.h>

MUTATE_AS_JSON

static struct bytes save(const struct container *container)
{
    struct bytes saved;

    require(store_save(container, &err));
    require(file_read(container->arena, container->directory, "state.json", JSON_MAX_BYTES, &saved, &err));
    return saved;
}

static void read_state(struct arena *arena, struct bytes text)
{
    const char *directory = path_parent(arena, scratch_write(arena, "c/state.json", text));
    OWNED_CONTAINER container = CONTAINER(arena, path_parent(arena, directory), "c");
    const struct json *root = NULL;

    if (!store_open(&container, &err))
        return;

    const struct state state = store_state(&container, STATUS_RUNNING);
    require(json_parse(arena, "for hooks", state_for_hooks(arena, &state), JSON_STRICT, &root, &err));

    const struct bytes saved = save(&container);
    require(store_reload(&container, &err));
    require_same(saved, save(&container));
}

static void read_saved_plan(struct arena *arena, struct bytes text)
{
    const struct facts facts = {.started = true};
    struct saved_plan saved_plan, again;
    struct verdict verdict;

    if (!saved_plan_parse(arena, "terms", text, &saved_plan, &err))
        return;
    if (enforce(arena, AT_EXEC, &saved_plan.plan, &saved_plan.profile, &facts, &verdict, &err))
        (void)plan_environment(arena, &verdict.plan, "id");
    (void)!enforce(arena, AT_UPDATE, &saved_plan.plan, &saved_plan.profile, &facts, &verdict, &err);

    /* A limit that was missing is 0 now, which no policy may say. */
    const struct bytes saved = saved_plan_encode(arena, &saved_plan.plan, &saved_plan.profile);
    if (saved_plan_parse(arena, "saved", saved, &again, &err))
        require_same(saved, saved_plan_encode(arena, &again.plan, &again.profile));
    else
        require(strstr(err.message, "profile.limits."));
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    (strstr(input.data, "profileName") ? read_saved_plan : read_state)(arena, input);
}
