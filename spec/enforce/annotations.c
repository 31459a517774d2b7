/* Rules for annotations: runcage's own may lower a limit, gVisor's and systemd's are dropped, and some mark a
 * pod's pause container. */
#include "spec/enforce/rules.h"

#include "base/text.h"
#include "spec/limit_names.h"

#include <string.h>
#include <sys/param.h>

#define LIMIT_PREFIX "io.runcage.limits."

enum { MAX_PRINCIPAL_BYTES = 256 };

static bool lower_limit(struct enforcement *e, const struct pair *annotation, enum limit limit)
{
    const uint64_t allowed = e->profile->limits[limit];
    const char *key = limit_key(limit)->name;
    uint64_t asked = 0;
    struct error problem;

    if (!limit_parse(limit, annotation->value, &asked, &problem))
        return refuse(e, "annotations", "annotation %s: %s", annotation->key, problem.message);
    if (asked > allowed)
        return refuse(e, key, "annotation %s asks for %s, above the profile's %s", annotation->key,
                      limit_format(limit, asked).text, limit_format(limit, allowed).text);
    if (asked < e->plan->limits[limit]) {
        e->plan->limits[limit] = asked;
        decide(e, "lowered", key, NULL, key,
               arena_format(e->arena, "to %s, by annotation", limit_format(limit, asked).text));
    }
    return true;
}

static bool read_own_annotation(struct enforcement *e, const struct pair *annotation)
{
    const bool names_limit = text_starts_with(annotation->key, LIMIT_PREFIX);
    const enum limit limit = names_limit ? limit_from_name(annotation->key + strlen(LIMIT_PREFIX)) : LIMITS;

    if (limit != LIMITS)
        return lower_limit(e, annotation, limit);
    if (names_limit)
        return refuse(e, "annotations", "annotation %.200s names no known limit (%s)", annotation->key,
                      limit_advice(e->arena, annotation->key + strlen(LIMIT_PREFIX)));
    if (!text_equal(annotation->key, "io.runcage.principal"))
        return refuse(e, "annotations",
                      "annotation %.200s is neither io.runcage.principal nor " LIMIT_PREFIX
                      "KEY with a known limit",
                      annotation->key);
    if (strlen(annotation->value) > MAX_PRINCIPAL_BYTES)
        return refuse(e, "annotations", "annotation io.runcage.principal is longer than %d bytes",
                      MAX_PRINCIPAL_BYTES);
    return true;
}

bool enforce_annotations(struct enforcement *e)
{
    pair_list kept = {0};

    for (enum limit limit = 0; limit < LIMITS; limit++)
        e->plan->limits[limit] = MIN(e->plan->limits[limit], e->profile->limits[limit]);
    FOR_EACH (annotation, e->config->annotations) {
        if (text_starts_with(annotation->key, "io.runcage.") && !read_own_annotation(e, annotation))
            return false;
        if (text_starts_with(annotation->key, "dev.gvisor.") ||
            text_starts_with(annotation->key, "org.systemd."))
            decide(e, "dropped", "annotation", annotation->key, "enforce", NULL);
        else
            LIST_PUSH(e->arena, kept, *annotation);
    }
    e->config->annotations = kept;
    return true;
}

static bool claims_to_pause(const struct config *config, string_list args)
{
    return text_equal(pairs_find(config->annotations, "io.kubernetes.cri.container-type"), "sandbox") ||
           text_equal(pairs_find(config->annotations, "io.kubernetes.cri-o.ContainerType"), "sandbox") ||
           (args.count == 2 && text_equal(args.items[0], "/catatonit") && text_equal(args.items[1], "-P")) ||
           (args.count == 1 && text_equal(args.items[0], "/pause"));
}

/* Any bundle can claim to be a pause container, which has no wall time. The claim is safe to believe because
 * runcage then runs its own idle process in place of the bundle's program. */
void enforce_pause(struct enforcement *e)
{
    if (!claims_to_pause(e->config, e->process->args))
        return;
    if (!e->plan->idle)
        decide(e, "replaced", "program", NULL, "limits.wallTime",
               "a pause container runs runcage's idle process, with no wall time");
    e->plan->idle = true;
    e->plan->limits[LIMIT_WALL_TIME] = NO_LIMIT;

    /* A startContainer hook would run the image's code without a time limit, and the bundle's seccomp filter
     * could change how the idle process behaves. */
    e->config->hooks.at[HOOK_START_CONTAINER] = (hook_list){0};
    e->config->seccomp = NULL;
}
