/* The tests, by subject. Each has a function that adds its steps to a test run, and one that judges the
 * results once that run has ended. */
#pragma once

#include "cmd/check/test_run.h"

/* A sandbox that runs beside the one that tries to see it. After it has ended, the check looks for what it
 * left behind. */
struct neighbour {
    struct test_run *run;
    const struct step *name, *execution, *artifact, *fetch, *linger;
    const struct step *write; /* the step that writes a file to /tmp */
    struct cgroup cgroup;
    int64_t pid; /* init's pid on the host; 0 if the sandbox was not seen running */
};

/* reach.c. These steps must be the last of their run, because the very last may enter a user namespace. */
const struct step *reach_plan(struct test_run *run, const struct neighbour *neighbour);
void reach_judge(struct check *check, const struct neighbour *neighbour, const struct step *capabilities);

/* Returns "mounts.allow" if that key allows a bind of this path within the stage's files, and otherwise
 * NULL. */
const char *bind_grant(const struct check *check, const char *source);

/* secrets.c */
void secrets_plan(struct test_run *run);
void secrets_judge(struct check *check);

/* egress.c */
void egress_plan(struct test_run *run);
void egress_plan_through_gateway(struct neighbour *neighbour);
void egress_judge(struct check *check, const struct neighbour *neighbour);

/* traces.c */
void traces_plan(struct neighbour *neighbour);
void residue_plan(struct test_run *later);
void residue_judge(struct check *check, const struct neighbour *neighbour);
void audit_judge(struct check *check, const struct neighbour *neighbour);

/* exhaustion.c starts its own test runs. The first of them is `first`, which may have steps already. */
void exhaustion_run(struct test_run *first);
