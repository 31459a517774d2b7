#include "spec/plan.h"

#include <string.h>

/* The kernel refuses to start a program with a variable of 128 KiB. */
enum { MAX_DROPPED_ENV_BYTES = 32768 };

struct plan plan_from_config(const struct config *config)
{
    struct plan plan = {.sandbox = {.config = *config, .idle = config->lacks_process},
                        .process.config = *config->process};

    plan.sandbox.config.process = NULL;
    for (enum limit limit = 0; limit < LIMITS; limit++)
        plan.sandbox.limits[limit] = NO_LIMIT;
    return plan;
}

struct config plan_to_config(struct arena *arena, const struct plan *plan)
{
    struct config config = plan->sandbox.config;

    config.process = arena_alloc(arena, 1, sizeof *config.process);
    *config.process = plan->process.config;
    return config;
}

enum backend plan_runs_on(const struct sandbox_plan *plan)
{
    return plan->idle ? BACKEND_NATIVE : plan->backend;
}

bool plan_kernel_kills_one_process(const struct sandbox_plan *plan)
{
    return plan->out_of_memory == OOM_ENDS_PROCESS && plan_runs_on(plan) == BACKEND_NATIVE;
}

/* A sandbox that has no command yet may still be given limits, so it is ready to show them. */
struct share plan_share(const struct plan *plan)
{
    const uint64_t memory = plan->sandbox.limits[LIMIT_MEMORY];
    const uint64_t millicpus = plan->sandbox.limits[LIMIT_CPUS];
    const bool vacant = plan->process.config.args.count == 0 && !plan->sandbox.lasting;

    if (!plan->sandbox.has_reaper || plan->sandbox.backend == BACKEND_MICROVM)
        return (struct share){0};
    return (struct share){
        .memory = memory != NO_LIMIT || vacant ? memory : 0,
        .cpus = millicpus != NO_LIMIT ? (uint32_t)((millicpus + 999) / 1000)
                : vacant              ? UINT32_MAX
                                      : 0,
    };
}

string_list plan_environment(struct arena *arena, const struct plan *plan, const char *execution)
{
    string_list env = plan->process.config.env;

    LIST_DETACH(arena, env);
    LIST_PUSH_ALL(arena, env, plan->process.granted_env);
    if (!plan->sandbox.enforced)
        return env;
    FOR_EACH (secret, plan->sandbox.secrets) {
        if (secret->as == SECRET_AS_ENV)
            LIST_PUSH(
                arena, env,
                arena_format(arena, "%s=%.*s", secret->name, (int)secret->value.length, secret->value.data));
        if (secret->as == SECRET_AS_HEADER)
            LIST_PUSH(arena, env, arena_format(arena, "%s=runcage-placeholder", secret->name));
    }
    if (plan->sandbox.own_trust) {
        /* There is no one variable that every TLS client reads. */
        static const char *const names[] = {"SSL_CERT_FILE",      "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
                                            "PIP_CERT",           "GIT_SSL_CAINFO", "AWS_CA_BUNDLE",
                                            "NODE_EXTRA_CA_CERTS"};
        FOR_EACH_IN_ARRAY (name, names)
            LIST_PUSH(arena, env, arena_format(arena, "%s=" TRUST_PLACE "/" TRUST_FILE, *name));
    }
    LIST_PUSH(arena, env, arena_format(arena, "RUNCAGE_EXECUTION=%s", execution));
    if (plan->process.dropped_env.count > 0) {
        const char *names = strings_join(arena, plan->process.dropped_env, ",");
        const char *more = strlen(names) > MAX_DROPPED_ENV_BYTES ? "..." : "";

        LIST_PUSH(arena, env,
                  arena_format(arena, "RUNCAGE_DROPPED_ENV=%.*s%s", MAX_DROPPED_ENV_BYTES, names, more));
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

/* CRI-O's comes first: it passes on whatever a pod is annotated with, but for its own keys. */
static const char *pod_annotation(const struct config *config, const char *containerds, const char *crios)
{
    const char *value = pairs_find(config->annotations, crios);

    return value ? value : pairs_find(config->annotations, containerds);
}

struct pod config_pod(const struct config *config)
{
    const char *uid = pod_annotation(config, "io.kubernetes.cri.sandbox-uid", "io.kubernetes.pod.uid");

    /* Where there is no UID, the ID of its sandbox tells two pods of one name apart as well. */
    return (struct pod){
        .namespace =
            pod_annotation(config, "io.kubernetes.cri.sandbox-namespace", "io.kubernetes.pod.namespace"),
        .name = pod_annotation(config, "io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name"),
        .uid = uid ? uid : pairs_find(config->annotations, "io.kubernetes.cri.sandbox-id"),
    };
}
