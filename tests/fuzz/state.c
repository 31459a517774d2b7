/* The state store's state.json and terms.json, as a crash or a disk may have left them. */
#include "tests/fuzz/support/fuzz.h"

#include "base/path.h"
#include "libcontainer-c/store.h"

#include <fcntl.h>

MUTATE_AS_JSON

static struct bytes save(const struct container *container)
{
    struct bytes saved;

    require(store_save(container, &err));
    require(file_read(container->arena, container->folder, "state.json", JSON_MOST_BYTES, &saved, &err));
    return saved;
}

static void read_state(struct arena *arena, struct bytes text)
{
    const char *folder = path_parent(arena, scratch_write(arena, "c/state.json", text));
    OWNED_CONTAINER container = CONTAINER(arena, path_parent(arena, folder), "c");
    const struct json *root = NULL;

    if (!store_open(&container, &err))
        return;

    const struct state state = store_state(&container, STATUS_RUNNING);
    require(json_parse(arena, "for hooks", state_for_hooks(arena, &state), JSON_STRICT, &root, &err));

    const struct bytes saved = save(&container);
    require(store_reload(&container, &err));
    require_same(saved, save(&container));
}

static void read_terms(struct arena *arena, struct bytes text)
{
    const struct facts facts = {.started = true};
    struct terms terms, again;
    struct verdict verdict;

    if (!terms_parse(arena, "terms", text, &terms, &err))
        return;
    if (enforce(arena, AT_EXEC, &terms.plan, &terms.profile, &facts, &verdict, &err))
        (void)plan_environment(arena, &verdict.plan, "id");
    (void)!enforce(arena, AT_UPDATE, &terms.plan, &terms.profile, &facts, &verdict, &err);

    /* A limit that was missing is 0 now, which no policy may say. */
    const struct bytes saved = terms_encode(arena, &terms.plan, &terms.profile);
    if (terms_parse(arena, "saved", saved, &again, &err))
        require_same(saved, terms_encode(arena, &again.plan, &again.profile));
    else
        require(strstr(err.message, "profile.limits."));
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    (strstr(input.data, "profileName") ? read_terms : read_state)(arena, input);
}
