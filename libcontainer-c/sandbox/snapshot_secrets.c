#include "libcontainer-c/sandbox/snapshot_secrets.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/sandbox/internal.h"
#include "libcontainer-c/warden/redactor.h"

#include <errno.h>
#include <fcntl.h>

static bool is_granted(const void *secrets, const char *bytes, size_t length)
{
    return holds_secret(*(const granted_list *)secrets, bytes, length);
}

/* Git compresses its objects, so the copy's own search is blind to them, and the apply of a snapshot knows no
 * secrets. That apply starts from the baseline, so what this sandbox has applied already is searched too. */
static bool screen_objects(struct arena *arena, const struct process *init, const struct snapshot *snapshot,
                           struct error *err)
{
    if (!snapshot->project.upper)
        return true;

    OWNED_FD upper = open(snapshot->project.upper, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct review review = sandbox_review(arena, init);
    const struct project project = {*snapshot->baseline, review.project->layers, .upper = upper};
    const char *reason = NULL;

    if (upper < 0)
        return fail_errno(err, "open the project's layer");
    review.project = &project;
    review.memory = -1;
    if (!changes_search_objects(&review, &reason, err))
        return fail_within(err, "search the project's git objects for secrets");
    if (!reason)
        return true;
    fail(err, "in " PROJECT_PLACE ", %s, so no snapshot may keep it: drop its commits and prune it first",
         reason);
    err->code = EKEYREJECTED;
    return false;
}

bool snapshot_copy_screened(struct arena *arena, const struct process *init, struct snapshot *snapshot,
                            enum on_secret on_secret, struct error *err)
{
    const granted_list *secrets = &init->sandbox->plan->secrets;

    if (secrets->count > 0) {
        snapshot->rules.is_secret = is_granted;
        snapshot->rules.context = secrets;
        snapshot->rules.omits_secrets = on_secret == SECRET_IS_LEFT_OUT;
        snapshot->rules.omits_git = !screen_objects(arena, init, snapshot, err);
        if (snapshot->rules.omits_git && on_secret == SECRET_REFUSES)
            return false;
    }
    return snapshot_copy(arena, snapshot, runtime_images(arena), err);
}

static const char *add_omissions(struct arena *arena, const char *list, const struct layer_copy *copy)
{
    FOR_EACH (path, copy->omitted)
        list = arena_format(arena, "%s, %s", list, *path);
    if (copy->omissions > copy->omitted.count)
        list = arena_format(arena, "%s and %zu more", list, copy->omissions - copy->omitted.count);
    return list;
}

const char *snapshot_report_omissions(struct arena *arena, const struct process *init,
                                      const struct snapshot *snapshot)
{
    const char *list = snapshot->rules.omits_git ? ", all changes in the project's .git" : "";
    struct error err;

    list = add_omissions(arena, add_omissions(arena, list, &snapshot->project.copy), &snapshot->root.copy);
    if (!*list)
        return NULL;
    list = redact_text(arena, init->sandbox->plan->secrets, list + 2);

    char *line = arena_strdup(
        arena, arena_format(arena, "left out of the snapshot %s, to keep a granted secret out: %s",
                            snapshot->image.name, list));
    text_make_printable(line);
    if (!audit_teardown(init->provenance, line, &err))
        log_error("%s, and the audit log lacks that: %s", line, err.message);
    return line;
}
