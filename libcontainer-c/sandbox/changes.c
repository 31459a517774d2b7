/* What becomes of the changes in a project when its sandbox ends. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/sandbox/snapshot_secrets.h"
#include "libcontainer-c/warden/redactor.h"

#include <errno.h>
#include <unistd.h>

static void say(struct process *init, const char *line)
{
    LIST_PUSH(init->warden.arena, init->sandbox->change_lines, line);
}

/* A loss makes the exit status non-zero, and the receipt lists it. */
static void lose(struct process *init, const char *reason)
{
    struct arena *arena = init->warden.arena;

    LIST_PUSH(arena, init->outcome->losses, (struct loss){"changes", arena_strdup(arena, reason), NULL});
}

/* The layers go with the sandbox, so work that did not reach the user is kept as a snapshot. */
static void keep_work(struct process *init)
{
    const struct sandbox *sandbox = init->sandbox;
    const granted_list *secrets = &sandbox->plan->secrets;
    struct arena *arena = init->warden.arena;
    const char *name = arena_format(arena, "changes-%.12s", init->provenance->execution);
    struct error err;
    OWNED_SNAPSHOT snapshot = {
        .image = {.name = name,
                  .kind = IMAGE_SNAPSHOT,
                  .bottom = BOTTOM_HOST_BASE,
                  .project_layers = sandbox->admission.image.project_layers},
        .project.upper = arena_format(arena, "%s/.", fd_link(sandbox->project->upper).path),
        .baseline = &sandbox->project->baseline,
        .storage_limit = NO_LIMIT,
        .store = NO_IMAGE_STORE,
    };

    if (!snapshot_copy_screened(arena, init, &snapshot, SECRET_IS_LEFT_OUT, &err) ||
        !snapshot_save(arena, &snapshot, IMAGE_NEW, &err)) {
        say(init, redact_text(arena, *secrets,
                              arena_format(arena, "the changes could not be kept: %s", err.message)));
        return;
    }
    say(init, arena_format(arena,
                           "the changes are kept: \"runcage sandbox diff %s\" shows them, "
                           "\"sandbox apply\" applies them and \"image remove\" drops them",
                           name));

    const char *omissions = snapshot_report_omissions(arena, init, &snapshot);
    if (omissions)
        say(init, omissions);
}

/* An earlier run's patch must not pass for this one's. A pipe or a device cannot be emptied. */
static bool empty_patch(int patch, struct error *err)
{
    return ftruncate(patch, 0) == 0 || errno == EINVAL || fail_errno(err, "empty the patch's file");
}

/* Half a patch must not pass for a whole one. */
static bool write_patch(const struct diff *diff, int to, struct error *err)
{
    if (digest_copy(diff->patch, to, &(uint64_t){0}, &(struct digest){0}))
        return true;
    fail_errno(err, "write the patch");
    (void)!ftruncate(to, 0);
    return false;
}

/* A command that failed or met a cap may have stopped in the middle of a file. */
static bool apply(struct process *init, struct review *review, const char **sum, struct error *err)
{
    const struct apply_options options = {runtime_images(review->arena), .provenance = init->provenance,
                                          .view = -1};

    if (init->outcome->ending != ENDING_EXITED || init->outcome->exit_code.value != 0)
        return fail(err, "nothing was applied, because the command did not succeed");
    return changes_apply(review, &options, sum, err);
}

static void fulfil(struct process *init, const struct changes_wish *wish)
{
    struct arena *arena = init->warden.arena;
    struct review review = sandbox_review(arena, init);
    const bool is_wanted = wish->apply || wish->patch >= 0;
    const char *fate = is_wanted ? "written to the patch"
                                 : "the changes were discarded (to keep them: --patch FILE or --apply)";
    OWNED_DIFF diff = NO_DIFF;
    struct error err;

    bool done = changes_diff(&review, wish->patch >= 0, &diff, &err);
    if (wish->patch >= 0)
        done = empty_patch(wish->patch, &err) && done && write_patch(&diff, wish->patch, &err);
    if (wish->apply && (!done || diff.count > 0)) {
        review = sandbox_review(arena, init);
        done = apply(init, &review, &fate, &err);
    }

    const string_list notes = is_wanted ? review_notes(&review) : (string_list){0};
    FOR_EACH (line, notes)
        say(init, *line);
    if (is_wanted && (!done || review.incomplete)) {
        lose(init, done ? "some were left out" : err.message);
        keep_work(init);
    }
    if (!diff.sum)
        say(init, done ? fate : arena_format(arena, "the changes could not be counted: %s", err.message));
    else if (diff.count == 0 || !done)
        say(init, diff.sum);
    else
        say(init, arena_format(arena, "%s; %s", diff.sum, fate));
}

void changes_conclude(struct process *init)
{
    const struct sandbox *sandbox = init->sandbox;

    if (sandbox->options->changes && sandbox->project->upper >= 0 && init->warden.started_ms != NEVER)
        fulfil(init, sandbox->options->changes);
    init->outcome->changes = changes_applied(init->warden.arena, sandbox->container.directory);
}
