/* A task is what a client of the service asks to have run. */
#pragma once

#include "spec/plan.h"

/* All of it comes from a submitter, who can only tighten the profile; but for the principal. */
struct task {
    string_list args, env;
    pair_list limits;            /* by short name: "memory" */
    struct supplied_files files; /* with their content, and each directory before what is in it */
    struct bytes input;
    const char *principal; /* verified */
};
