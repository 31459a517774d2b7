#include "spec/plan.h"

#include <string.h>

/* The kernel refuses to start a program with a variable of 128 KiB. */
enum { MOST_DROPPED_ENV_BYTES = 32768 };

struct plan plan_from_config(const struct config *config)
{
    struct plan plan = {.config = *config};

    for (enum limit limit = 0; limit < LIMITS; limit++)
        plan.limits[limit] = NO_LIMIT;
    return plan;
}

string_list plan_environment(struct arena *arena, const struct plan *plan, const char *execution)
{
    string_list env = plan->config.process->env;

    LIST_DETACH(arena, env);
    if (!plan->enforced)
        return env;
    FOR_EACH (variable, plan->granted_env)
        LIST_PUSH(arena, env, *variable);
    FOR_EACH (secret, plan->secrets)
        if (secret->as == SECRET_AS_ENV)
            LIST_PUSH(
                arena, env,
                arena_format(arena, "%s=%.*s", secret->name, (int)secret->value.length, secret->value.data));
    LIST_PUSH(arena, env, arena_format(arena, "RUNCAGE_EXECUTION=%s", execution));
    if (plan->dropped_env.count > 0) {
        const char *names = strings_join(arena, plan->dropped_env, ",");
        const char *more = strlen(names) > MOST_DROPPED_ENV_BYTES ? "..." : "";

        LIST_PUSH(arena, env,
                  arena_format(arena, "RUNCAGE_DROPPED_ENV=%.*s%s", MOST_DROPPED_ENV_BYTES, names, more));
    }
    return env;
}

const char *config_principal(const struct config *config)
{
    return pairs_find(config->annotations, "io.runcage.principal");
}

const char *config_image(const struct config *config)
{
    static const char *const keys[] = {
        "io.kubernetes.cri.image-name",
        "io.kubernetes.cri-o.ImageName",
        "org.opencontainers.image.ref.name",
    };

    FOR_EACH_IN_ARRAY (key, keys)
        if (pairs_find(config->annotations, *key))
            return pairs_find(config->annotations, *key);
    return NULL;
}
