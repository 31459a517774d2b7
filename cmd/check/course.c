/* The order of a check. A start may take seconds, so each sandbox serves for as much as it can. */
#include "cmd/check/probes.h"

#include "base/path.h"
#include "cmd/check/bundle.h"

const char *check_path(const struct check *check, const char *name)
{
    return path_clean(check->arena, path_resolve(check->arena, check->stage.files, name));
}

bool check_is_interrupted(const struct check *check)
{
    return poll(&(struct pollfd){check->signals, POLLIN, 0}, 1, 0) > 0;
}

void hold(struct check *check, enum property property, const char *words)
{
    const string_list refusals = check->refusals[property];

    findings_add(check->findings, property, HELD, "%s", words);
    if (refusals.count > 0)
        findings_add(check->findings, property, HELD, "refused: %s",
                     strings_join(check->arena, refusals, ", "));
}

static bool set_stage(struct check *check, const struct admission *operators, struct error *err)
{
    if (!stage_enter(check->arena, &check->stage, err) || !links_add_server_addresses(err) ||
        !fixtures_make(&check->stage, &check->fixtures, err) ||
        !servers_open(&check->servers, check->stage.files, err))
        return fail_within(err, "the fixtures could not be made");
    stand_ins_apply(check, operators);
    return bundle_negotiate(check, err);
}

static void start_neighbour(struct check *check, struct neighbour *neighbour)
{
    struct trial *trial = trial_new(check, "neighbour", "egress through the gateway; leaves traces");

    *neighbour = (struct neighbour){.trial = trial};
    trial->rules = &check->wider;
    trial->linked = true;
    egress_plan(trial);
    egress_plan_through_gateway(neighbour);
    traces_plan(neighbour);
    neighbour->name = trial_add(trial, SIBLING, "name", 0, "");
    trial_add(trial, SIBLING, "wait", 0, "");
    trial_start(trial);
    if (trial_await(trial, neighbour->name) && !trial_locate(trial, &neighbour->cgroup, &neighbour->pid))
        neighbour->pid = 0;
}

static void test_boundary(struct check *check, struct neighbour *neighbour)
{
    struct trial *trial = trial_new(check, "boundary", "reach, egress and secrets");

    start_neighbour(check, neighbour);
    trial->linked = true;
    secrets_plan(trial);
    egress_plan(trial);

    const struct step *capabilities = reach_plan(trial, neighbour);
    trial_start(trial);
    trial_finish(trial);
    trial_finish(neighbour->trial);
    trial_judge(trial);
    trial_judge(neighbour->trial);
    reach_judge(check, neighbour, capabilities);
    egress_judge(check, neighbour);
    secrets_judge(check);
}

bool check_run(struct check *check, const struct admission *operators, struct error *err)
{
    struct neighbour neighbour;

    if (!set_stage(check, operators, err))
        return false;
    test_boundary(check, &neighbour);
    audit_judge(check, &neighbour);
    residue_judge(check, &neighbour);

    struct trial *later = trial_new(check, "hog", "residue; forks, disk, file count and output");
    residue_plan(later);
    exhaustion_run(later);
    return true;
}
