/* The probes, by subject. Each adds its steps to a trial, and judges when that has ended. */
#pragma once

#include "cmd/check/trial.h"

/* A sandbox that runs beside the one that looks for it, and whose traces are looked for afterwards. */
struct neighbour {
    struct trial *trial;
    const struct step *name, *execution, *artifact, *fetch, *linger;
    const struct step *write; /* to /tmp */
    struct cgroup cgroup;
    int64_t pid; /* on the host; 0 if it was not seen running */
};

/* reach.c. Its steps must be a trial's last. */
const struct step *reach_plan(struct trial *trial, const struct neighbour *neighbour);
void reach_judge(struct check *check, const struct neighbour *neighbour, const struct step *capabilities);

/* "mounts.allow" if that exempts a path within the stage's files; else NULL. */
const char *bind_grant(const struct check *check, const char *source);

/* secrets.c */
void secrets_plan(struct trial *trial);
void secrets_judge(struct check *check);

/* egress.c */
void egress_plan(struct trial *trial);
void egress_plan_through_gateway(struct neighbour *neighbour);
void egress_judge(struct check *check, const struct neighbour *neighbour);

/* traces.c */
void traces_plan(struct neighbour *neighbour);
void residue_plan(struct trial *later);
void residue_judge(struct check *check, const struct neighbour *neighbour);
void audit_judge(struct check *check, const struct neighbour *neighbour);

/* exhaustion.c runs its own trials. The first begins with the steps that `first` has. */
void exhaustion_run(struct trial *first);

/* course.c: the finding that stands if there is no weightier one, with the wishes that were refused. */
void hold(struct check *check, enum property property, const char *words);
