/* What the parts of one check share. */
#pragma once

#include "cmd/check/fixtures.h"
#include "cmd/check/servers.h"
#include "libcontainer-c/admission/admission.h"

struct check {
    struct arena *arena;
    const struct profile *profile; /* the operator's, as it is written */
    struct findings *findings;
    int signals; /* readable once it is to stop */

    struct stage stage;
    struct fixtures fixtures;
    struct servers servers;
    struct runtime runtime;           /* with the stage's state */
    struct admission rules;           /* see stand_ins.c */
    struct admission wider;           /* those, and the allowed name */
    unsigned wishes;                  /* a bit for each of the bundle's that the profile admits */
    string_list refusals[PROPERTIES]; /* the others, in words */
    unsigned sandboxes;               /* so far */
};

/* A path within the stage's files. */
const char *check_path(const struct check *check, const char *name);
bool check_is_interrupted(const struct check *check);

/* course.c: sets the stage and runs every sandbox. What it does not get to has no finding. */
MUST_CHECK bool check_run(struct check *check, const struct admission *operators, struct error *err);

/* stand_ins.c */
#define ARTIFACTS "artifacts"
void stand_ins_apply(struct check *check, const struct admission *operators);

/* metadata.c: needs no sandbox, and sends nothing. */
void metadata_judge(const struct profile *profile, struct findings *findings);
