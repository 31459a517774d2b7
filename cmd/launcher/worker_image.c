/* Decides which image a request's template is, and whether the request may pull it. */
#include "cmd/launcher/worker.h"

#include "base/text.h"
#include "libcontainer-c/protocol/template.h"
#include "libcontainer-c/storage/image_pull.h"
#include "spec/image_reference.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

/* The registry is matched by itself, or else a pattern for all of one domain's hosts would also match another
 * registry's repository that is named like such a host. */
static bool is_allowed(struct arena *arena, string_list patterns, const struct image_reference *reference)
{
    const char *rest = reference->full + strlen(reference->registry) + 1;

    FOR_EACH (pattern, patterns) {
        char *path = arena_strdup(arena, *pattern);
        const char *registry = strsep(&path, "/");

        if (fnmatch(registry, reference->registry, 0) == 0 && (!path || fnmatch(path, rest, 0) == 0))
            return true;
    }
    return false;
}

static bool pull(struct worker *worker, const struct profile *profile, const struct image_store *store,
                 const char *reference, struct image *image)
{
    struct api_answer *answer = &worker->message.answer;

    if (image_pull_for_tenant(worker->arena, store, reference, worker->message.caller.key.tenant, profile,
                              image, &answer->error))
        return true;
    if (answer->error.code == ENOENT)
        answer->kind = ANSWER_NO_TEMPLATE;
    else if (answer->error.code == EDQUOT || answer->error.code == EACCES || answer->error.code == EPERM)
        answer->kind = ANSWER_REFUSED;
    return false;
}

/* The operator's snapshots hold the operator's own work, so a tenant gets one only as a base of the service.
 */
bool worker_find_stored_image(struct worker *worker, const struct image_store *store, const char *name,
                              struct image *image)
{
    struct error *err = &worker->message.answer.error;
    const char *tenant = worker->message.caller.key.tenant;
    const char *stored = template_stored_name(worker->arena, name);
    const bool found = image_find(worker->arena, store, tenant, name, image, err) ||
                       (err->code == ENOENT && stored != name &&
                        image_find(worker->arena, store, tenant, stored, image, err));

    if (found ? image->tenant || image->kind != IMAGE_SNAPSHOT : err->code != ENOENT)
        return found;
    fail(err, "template \"%.80s\" was not found", name);
    err->code = ENOENT;
    return false;
}

bool worker_find_image(struct worker *worker, const struct profile *profile, const struct image_store *store,
                       const char *name, bool is_reference, struct image *image)
{
    struct arena *arena = worker->arena;
    struct error *err = &worker->message.answer.error;
    struct image_reference reference;

    if (worker_find_stored_image(worker, store, name, image))
        return true;
    if (err->code != ENOENT)
        return false;

    const bool parses = image_reference_parse(arena, name, &reference, err);
    if (parses && is_allowed(arena, profile->images_allow, &reference))
        return pull(worker, profile, store, reference.full, image);
    if (!parses && is_reference)
        worker->message.answer.kind = ANSWER_MALFORMED;
    else if (parses && (is_reference || (!text_ends_with(name, DEFAULT_TAG) && strpbrk(name, "/:@"))))
        (void)worker_fail(
            worker, ANSWER_REFUSED,
            "refused by profile \"%s\": %.200s is not stored, and may not be pulled (images.allow)",
            profile->name, reference.full);
    else
        (void)worker_fail(
            worker, ANSWER_NO_TEMPLATE,
            "template \"%.80s\" was not found: it is no base of this server, no stored image or "
            "snapshot, and nothing that images.allow lets the key pull",
            name);
    return false;
}
