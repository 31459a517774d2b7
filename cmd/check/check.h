/* What the parts of one check share. */
#pragma once

#include "cmd/check/fixtures.h"
#include "cmd/check/servers.h"
#include "libcontainer-c/admission/admission.h"

struct check {
    struct arena *arena;
    const struct profile *profile; /* the operator's profile, unchanged */
    struct findings *findings;
    int signals; /* readable once the check is to stop */

    struct stage stage;
    struct fixtures fixtures;
    struct servers servers;
    struct runtime runtime;           /* has the stage's state directory as its root */
    struct admission rules;           /* the operator's profile, confined to the stage */
    struct admission wider;           /* like `rules`, but ALLOWED_NAME may be reached */
    unsigned admitted;                /* a bit for each unsafe request that the profile admits */
    string_list refusals[PROPERTIES]; /* the refused requests, in words */
    unsigned sandboxes;               /* how many sandboxes the check has started so far */
};

/* Returns the absolute path of a name within the stage's files. */
const char *check_path(const struct check *check, const char *name);
bool check_is_interrupted(const struct check *check);

/* Records that a property held, together with the requests for it that the profile refused. Any worse finding
 * for the property takes precedence. */
void hold(struct check *check, enum property property, const char *words);

/* sequence.c: builds the stage and runs every sandbox. A property that it does not reach gets no finding. */
MUST_CHECK bool check_run(struct check *check, const struct admission *operators, struct error *err);

/* test_profile.c */
#define ARTIFACTS "artifacts"
void test_profiles_derive(struct check *check, const struct admission *operators);

/* metadata.c: this judgement needs no sandbox, and sends no packet. */
void metadata_judge(const struct profile *profile, struct findings *findings);
