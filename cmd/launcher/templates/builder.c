/* Takes a build through its steps. They run in one ordinary sandbox of the tenant's, so the key's profile,
 * its limits and the audit log apply to them. After each step that changes files a snapshot is kept, under a
 * hash of the base and of all steps so far. A later build starts from the last such snapshot that it finds.
 */
#include "cmd/launcher/templates/templates.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/admission/image.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct planned_step {
    const struct build_step *step;
    struct session_request request;
    const char *snapshot; /* the name under which its result is kept; NULL if it changes no file */
};

struct builder {
    struct template_work *work;
    struct build *build;
    struct image
        image; /* the base, and then the latest result; its name is NULL for a base that is no image */
    struct step_context context;
    LIST(struct planned_step) steps;
    const char *base_snapshot; /* the name of the result if no step changes a file */
    size_t reused;             /* how many steps `image` holds at the start */
    bool has_result;
    const char *sandbox; /* NULL until a step needs one */
    int ownership;       /* stays open, so that the sandbox ends even if this process is killed */
};

static bool find_base(struct builder *builder)
{
    struct template_work *work = builder->work;
    const struct recipe *recipe = &work->asked.recipe;
    const char *named = recipe->from_image ? recipe->from_image : recipe->from_template;
    const char *operators = work->worker->request->pool->base.image;

    if (named ? !worker_find_image(work->worker, work->profile, &work->store, named,
                                   recipe->from_image != NULL, &builder->image)
              : operators &&
                    !image_find(work->arena, &work->store, NULL, operators, &builder->image, work->err))
        return false;
    builder->context = (struct step_context){builder->image.env,
                                             text_is_empty(builder->image.user) ? NULL : builder->image.user,
                                             image_base_workdir(work->arena, &builder->image)};
    return true;
}

static const char *snapshot_name(struct arena *arena, struct hasher hasher)
{
    return arena_format(arena, STEP_PREFIX "%s", hasher_end(&hasher).hex);
}

/* The profile is hashed too, or else a key could get what only another key's network or secrets can make. */
static struct hasher hash_base(const struct builder *builder)
{
    const struct template_work *work = builder->work;
    const char *rootfs = work->worker->request->pool->base.rootfs;
    const struct step_context *context = &builder->context;
    struct hasher hasher = hasher_begin();

    hasher_add_text(&hasher, work->profile->name);
    hasher_add_text(&hasher, builder->image.name ? builder->image.digest : rootfs ? rootfs : "");
    hasher_add_text(&hasher, context->user ? context->user : "");
    hasher_add_text(&hasher, context->workdir ? context->workdir : "");
    FOR_EACH (variable, context->env)
        hasher_add_text(&hasher, *variable);
    return hasher;
}

static bool plan_steps(struct builder *builder)
{
    struct template_work *work = builder->work;
    struct hasher hasher = hash_base(builder);

    builder->base_snapshot = snapshot_name(work->arena, hasher);
    FOR_EACH (step, work->asked.recipe.steps) {
        struct planned_step planned = {.step = step};

        hasher_add_text(&hasher, arena_format(work->arena, "%s %zu %s", name_of(step_names, (int)step->kind),
                                              step->args.count, step->files_hash ? step->files_hash : ""));
        FOR_EACH (word, step->args)
            hasher_add_text(&hasher, *word);
        builder->build->state.step = arena_format(work->arena, "%zu", builder->steps.count + 1);
        if (!step_translate(work->arena, step, &builder->context, &planned.request, work->err))
            return false;
        planned.snapshot = planned.request.args.count > 0 ? snapshot_name(work->arena, hasher) : NULL;
        LIST_PUSH(work->arena, builder->steps, planned);
    }
    return true;
}

/* A kept step records this as its `details`. It is of no use once the step before it has run again. */
static const char *last_result(const struct builder *builder)
{
    return builder->has_result ? builder->image.digest : NULL;
}

static bool find_reusable(struct builder *builder)
{
    const struct template_work *work = builder->work;

    FOR_EACH (planned, builder->steps) {
        struct image kept;

        if (work->asked.recipe.force || planned->step->force)
            break;
        if (!planned->snapshot)
            continue;
        if (!image_find(work->arena, &work->store, work->tenant, planned->snapshot, &kept, work->err))
            return work->err->code == ENOENT;
        if (builder->has_result && !text_equal(kept.details, last_result(builder)))
            break;
        builder->image = kept;
        builder->has_result = true;
        builder->reused = (size_t)(planned - builder->steps.items) + 1;
    }
    return true;
}

static bool start_sandbox(struct builder *builder)
{
    const struct template_work *work = builder->work;
    const bool is_named = work->asked.recipe.from_image || work->asked.recipe.from_template;
    struct sandbox_request asked = {.settings.template = builder->build->state.name,
                                    .image = is_named || builder->has_result ? builder->image.name : NULL,
                                    .private_ports = true};
    struct session_record record;

    LIST_PUSH(work->arena, asked.settings.metadata,
              (struct pair){"io.runcage.build", builder->build->state.build});
    if (!worker_start_sandbox(work->worker, &asked, &record))
        return false;
    builder->sandbox = record.id;
    builder->ownership = lasting_connect(&work->worker->launcher->settings.runtime, record.id, work->err);
    return builder->ownership >= 0 &&
           session_ask(builder->ownership, &(struct session_request){.ask = ASK_OWN}, work->err);
}

static int open_sandbox(struct builder *builder)
{
    struct worker *worker = builder->work->worker;

    if (!builder->sandbox && !start_sandbox(builder))
        return -1;

    return sandbox_open(worker->launcher, builder->sandbox, &worker->message.caller, RIGHTS_OWNER, 0,
                        &worker->message.answer);
}

/* It takes over `connection`, which may be -1 after a failure. */
static bool ask_warden(const struct builder *builder, int connection, const struct session_request *request)
{
    OWNED_FD warden = connection;
    struct session_end end;

    if (warden < 0)
        return false;
    if (session_call(builder->work->arena, warden, request, NULL, &end))
        return true;
    *builder->work->err = end.error;
    return false;
}

static bool save_as(struct builder *builder, const char *name, const char *details)
{
    const struct template_work *work = builder->work;

    builder->image.name = name;
    builder->image.tenant = work->tenant;
    builder->image.kind = IMAGE_BUILT;
    builder->image.sandbox = NULL;
    builder->image.details = details;
    builder->image.created_ms = 0;
    return image_save(work->arena, &work->store, &builder->image, IMAGE_REPLACE, work->profile->max_storage,
                      work->err);
}

/* The snapshot is taken under a name of this build's own, since two builds may run the same step at once. */
static bool keep_result(struct builder *builder, const char *name)
{
    const struct template_work *work = builder->work;
    const char *taken = arena_format(work->arena, "build-%s", builder->build->state.build);
    const char *beneath = last_result(builder);
    struct error second;

    if (!ask_warden(builder, open_sandbox(builder), &(struct session_request){ASK_SNAPSHOT, .tag = taken}))
        return false;
    builder->has_result =
        image_find(work->arena, &work->store, work->tenant, taken, &builder->image, work->err) &&
        save_as(builder, name, beneath);
    if (!image_remove(&work->store, work->tenant, taken, &second))
        log_warning("%s", second.message);
    return builder->has_result;
}

static bool run_step(struct builder *builder, const struct planned_step *planned)
{
    const struct template_work *work = builder->work;
    const char *files = planned->step->kind == STEP_COPY ? planned->step->files_hash : NULL;
    OWNED_FD archive = files ? upload_open(work, files) : -1;

    if (files && archive < 0)
        return work->err->code == ENOENT ? fail(work->err, "its files have not been uploaded") : false;

    OWNED_FD warden = open_sandbox(builder);
    return warden >= 0 && build_run_command(builder->build, warden, &planned->request, archive, work->err) &&
           keep_result(builder, planned->snapshot);
}

static bool run_steps(struct builder *builder)
{
    struct arena *arena = builder->work->arena;

    for (size_t i = 0; i < builder->steps.count; i++) {
        const struct planned_step *planned = &builder->steps.items[i];
        const char *kind = name_of(step_names, (int)planned->step->kind);
        const char *title = arena_format(arena, "%s %.100s", kind, planned->step->args.items[0]);

        builder->build->state.step = arena_format(arena, "%zu", i + 1);
        build_log(builder->build, "info",
                  arena_format(arena, "[%zu/%zu] %s%s", i + 1, builder->steps.count,
                               i < builder->reused ? "CACHED " : "", title));
        if (i >= builder->reused && planned->snapshot && !run_step(builder, planned))
            return fail(builder->work->err, "step %zu (%s) failed: %s", i + 1, title,
                        builder->work->err->message);
    }
    return true;
}

static bool publish(struct builder *builder)
{
    struct arena *arena = builder->work->arena;
    struct template_answer *state = &builder->build->state;

    state->step = "finalize";
    if (!builder->has_result && !keep_result(builder, builder->base_snapshot))
        return false;
    builder->image.env = builder->context.env;
    builder->image.user = builder->context.user;
    builder->image.workdir = builder->context.workdir;
    builder->image.digest = NULL;
    FOR_EACH (tag, state->tags)
        if (!save_as(builder, template_stored_name(arena, arena_format(arena, "%s:%s", state->name, *tag)),
                     NULL))
            return false;
    return true;
}

/* It asks as the operator, since the key may have been revoked meanwhile. */
static void end_sandbox(const struct builder *builder)
{
    const struct template_work *work = builder->work;
    const int warden =
        lasting_connect(&work->worker->launcher->settings.runtime, builder->sandbox, work->err);

    if (!ask_warden(builder, warden, &(struct session_request){.ask = ASK_DESTROY}))
        log_warning("end the sandbox of build %s: %s", builder->build->state.build, work->err->message);
}

/* A tenant whose storage is full of the steps of failed builds has no other way to free it. */
static void free_storage(const struct builder *builder)
{
    const struct template_work *work = builder->work;
    struct error err;

    if (!cache_prune(work, builder->build->state.build, &err))
        log_warning("%s", err.message);
}

/* The sandbox has gone before the result is saved, so that a client that sees the result can count on it. */
void builder_main(struct template_work *work, struct build *build)
{
    struct builder builder = {.work = work, .build = build, .ownership = -1};

    log_leave_stderr();
    (void)!fd_point_at_null(STDERR_FILENO, work->err);
    build->state.step = "base";

    const bool is_built = find_base(&builder) && plan_steps(&builder) && find_reusable(&builder) &&
                          run_steps(&builder) && publish(&builder);
    char *reason = is_built ? NULL : arena_strdup(work->arena, work->err->message);

    if (builder.sandbox)
        end_sandbox(&builder);
    if (reason) {
        text_make_printable(reason);
        build_log(build, "error", reason);
    }
    if (reason && strstr(reason, "limits.storage"))
        free_storage(&builder);
    build->state.status = is_built ? BUILD_READY : BUILD_ERROR;
    build->state.reason = reason;
    if (!build_save(build, work->err))
        log_error("%s", work->err->message);
    _exit(0);
}
