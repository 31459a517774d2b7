/* Runs the sandboxes of a check in their order. A start may take seconds, so each sandbox tests as many
 * properties as it can. */
#include "cmd/check/probes.h"

#include "cmd/check/bundle.h"

static void start_neighbour(struct check *check, struct neighbour *neighbour)
{
    struct test_run *run = test_run_new(check, "neighbour", "egress through the gateway; leaves traces");

    *neighbour = (struct neighbour){.run = run};
    run->rules = &check->wider;
    run->linked = true;
    egress_plan(run);
    egress_plan_through_gateway(neighbour);
    traces_plan(neighbour);
    neighbour->name = test_run_add(run, SIBLING, "name", 0, "");
    test_run_add(run, SIBLING, "wait", 0, "");
    test_run_start(run);
    if (test_run_await(run, neighbour->name) && !test_run_locate(run, &neighbour->cgroup, &neighbour->pid))
        neighbour->pid = 0;
}

static void test_boundary(struct check *check, struct neighbour *neighbour)
{
    struct test_run *run = test_run_new(check, "boundary", "reach, egress and secrets");

    start_neighbour(check, neighbour);
    run->linked = true;
    secrets_plan(run);
    egress_plan(run);

    const struct step *capabilities = reach_plan(run, neighbour);
    test_run_start(run);
    test_run_finish(run);
    test_run_finish(neighbour->run);
    test_run_judge(run);
    test_run_judge(neighbour->run);
    reach_judge(check, neighbour, capabilities);
    egress_judge(check, neighbour);
    secrets_judge(check);
}

bool check_run(struct check *check, const struct admission *operators, struct error *err)
{
    struct neighbour neighbour;

    if (!stage_enter(check->arena, &check->stage, err) || !links_add_server_addresses(err) ||
        !fixtures_make(&check->stage, &check->fixtures, err) ||
        !servers_open(&check->servers, check->stage.files, err))
        return fail_within(err, "the fixtures could not be made");
    test_profiles_derive(check, operators);
    if (!bundle_negotiate(check, err))
        return false;
    test_boundary(check, &neighbour);
    audit_judge(check, &neighbour);
    residue_judge(check, &neighbour);

    struct test_run *later = test_run_new(check, "hog", "residue; forks, disk, file count and output");
    residue_plan(later);
    exhaustion_run(later);
    return true;
}
