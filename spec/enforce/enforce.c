/* The order in which the rules run at create, exec and update. */
#include "spec/enforce/rules.h"

#include "spec/enforce/lowering.h"

/* Every decision goes into the receipt, so a hostile bundle must not be able to cause an unbounded number. */
enum { MAX_DECISIONS = 20000 };

static const struct schema decision_schema = {
    OBJECT_OF(struct decision, MEMBER(struct decision, "action", action, &schema_string, REQUIRED),
              MEMBER(struct decision, "subject", subject, &schema_string, REQUIRED),
              MEMBER(struct decision, "key", key, &schema_string, REQUIRED),
              MEMBER(struct decision, "detail", detail, &schema_string, OPTIONAL)),
};

const struct schema decisions_schema = {CODEC(list, decision_list), .item = &decision_schema};

static bool check_profile_available(struct enforcement *e)
{
    const struct profile *profile = e->profile;

    return profile->backend == BACKEND_NATIVE || profile->enforce ||
           refuse(e, "backend", "the %s back end needs a profile that enforces",
                  name_of(backend_names, (int)profile->backend));
}

static bool enforce_request(struct enforcement *e)
{
    const struct request *request = &e->facts->request;

    if (request->preserved_fds > 0)
        return refuse(e, "enforce", "--preserve-fds would hand the host's descriptors to the workload");
    if (request->listen_fds > 0)
        return refuse(e, "enforce", "LISTEN_FDS would hand the host's sockets to the workload");
    if (request->no_pivot)
        return refuse(e, "enforce", "--no-pivot would leave the host's mounts within reach");
    return !request->no_new_keyring ||
           refuse(e, "enforce", "--no-new-keyring would share the caller's keyring");
}

static bool enforce_field_classes(struct enforcement *e)
{
    unsupported_list left = {0};

    FOR_EACH (field, e->config->unsupported) {
        if (field->kind == FIELD_UNKNOWN)
            return refuse(e, "enforce", "%s is a field that runcage does not know, so it cannot vouch for it",
                          field->path);
        if (field->kind == FIELD_REFUSED || field->kind == FIELD_REFUSED_AND_UNSUPPORTED)
            return refuse(e, "enforce", "%s cannot be made safe", field->path);
        if (field->kind == FIELD_MISCASED)
            decide(e, "dropped", "field", field->path, "enforce", "wrong letter case");
        else
            LIST_PUSH(e->arena, left, *field);
    }
    e->config->unsupported = left;
    return true;
}

static bool apply_process_rules(struct enforcement *e)
{
    enforce_environment(e);
    enforce_oom_score(e);
    if (!enforce_privileges(e) || !enforce_rlimits(e))
        return false;
    enforce_guest_labels(e);
    enforce_gvisor_process(e);
    return true;
}

static bool check_decision_count(struct enforcement *e)
{
    return e->verdict->decisions.count <= MAX_DECISIONS ||
           refuse(e, "enforce", "the bundle needs more than %d changes", MAX_DECISIONS);
}

/* Decides whether disk usage must be watched. This must run after the rules for mounts and the root. */
static void choose_disk_watch(struct enforcement *e)
{
    struct sandbox_plan *plan = e->plan;
    bool on_disk = plan->writes_to_layer;

    FOR_EACH (mount, e->config->mounts)
        on_disk |= mount->charge != CHARGE_NOTHING;
    plan->scratch_on_disk =
        on_disk && !plan->idle &&
        (plan->limits[LIMIT_SCRATCH] != NO_LIMIT || plan->limits[LIMIT_SCRATCH_FILES] != NO_LIMIT);
}

static bool apply_rules(struct enforcement *e)
{
    const struct config asked = plan_to_config(e->arena, &e->verdict->plan);

    e->plan->enforced = true;
    if (!enforce_request(e) || !enforce_field_classes(e) || !enforce_annotations(e) ||
        !enforce_namespaces(e) || !enforce_identity(e) || !enforce_sysctls(e) || !enforce_devices(e))
        return false;

    /* systemd sets NOTIFY_SOCKET for whatever it starts, the engine included, so it is dropped and not
     * refused. */
    if (e->facts->request.notify_socket)
        decide(e, "dropped", "NOTIFY_SOCKET", NULL, "enforce", NULL);
    enforce_pause(e);
    if (!apply_process_rules(e) || !enforce_mounts(e) || !enforce_root(e) || !enforce_resources(e) ||
        !enforce_gvisor(e) || !enforce_microvm(e))
        return false;
    choose_disk_watch(e);
    note_lowered_limits(e, &asked);
    return check_decision_count(e);
}

static bool apply_exec_rules(struct enforcement *e)
{
    if (e->plan->idle)
        return refuse(e, "enforce", "a pause container runs nothing, so it takes no exec");
    if (!e->facts->started)
        return refuse(e, "enforce", "an exec before start would run off the clock");
    if (!enforce_request(e) || !enforce_field_classes(e) || !apply_process_rules(e))
        return false;
    enforce_exec_home(e);
    return check_decision_count(e);
}

/* An update may raise a limit that the bundle had set low, up to what the profile and the annotations allow.
 * So the limits in force are forgotten, and worked out again. */
static bool apply_update_rules(struct enforcement *e)
{
    const decision_list none = {0};

    e->plan->limits[LIMIT_CPUS] = e->plan->limits[LIMIT_MEMORY] = e->plan->limits[LIMIT_PIDS] = NO_LIMIT;
    if (!enforce_annotations(e))
        return false;
    e->verdict->decisions = none;
    return enforce_field_classes(e) && check_update_within_profile(e) && enforce_resources(e) &&
           enforce_gvisor_update(e) && enforce_microvm_update(e);
}

bool enforce(struct arena *arena, enum occasion occasion, const struct plan *asked,
             const struct profile *profile, const struct facts *facts, struct verdict *verdict,
             struct error *err)
{
    static bool (*const rules[])(struct enforcement *) = {
        [AT_CREATE] = apply_rules,
        [AT_EXEC] = apply_exec_rules,
        [AT_UPDATE] = apply_update_rules,
    };

    *verdict = (struct verdict){.plan = *asked};
    verdict->plan.process.notices = (string_list){0};
    verdict->plan.sandbox.backend = profile->backend;
    verdict->plan.sandbox.out_of_memory = profile->out_of_memory;

    struct enforcement e = {.arena = arena,
                            .profile = profile,
                            .facts = facts,
                            .verdict = verdict,
                            .plan = &verdict->plan.sandbox,
                            .config = &verdict->plan.sandbox.config,
                            .process = &verdict->plan.process.config,
                            .err = err};
    return check_profile_available(&e) && (!profile->enforce || rules[occasion](&e)) &&
           (occasion == AT_CREATE ? check_runnable(e.plan, facts, err) : check_supported(e.config, err));
}

bool enforce_check_profile(struct arena *arena, const struct profile *profile, struct verdict *verdict,
                           struct error *err)
{
    return check_profile_available(
        &(struct enforcement){.arena = arena, .profile = profile, .verdict = verdict, .err = err});
}
