/* Admits the directory of --workspace: it is judged like a bind, and then recorded in a baseline. */
#pragma once

#include "libcontainer-c/admission/admission.h"
#include "libcontainer-c/storage/project.h"

struct admitted_project {
    const char *paths[BASELINE_SOURCES]; /* NULL for an unused source */
    size_t facts[BASELINE_SOURCES];      /* the places in the config of the binds that stand for them */
    struct baseline_sources sources;
    int baseline;          /* -1 if there is no project */
    bool lacks_repository; /* .git is a file, and not that of a linked worktree */
};

#define NO_ADMITTED_PROJECT ((struct admitted_project){.sources = NO_BASELINE_SOURCES, .baseline = -1})

/* Call this before admission_judge. The project is the origin's if that has one, and else `directory`, which
 * may be NULL too. */
MUST_CHECK bool project_compose(struct admission *admission, const char *directory,
                                const struct project_origin *origin, struct admitted_project *project,
                                struct error *err);

/* Call this after admission_judge. It makes the baseline, unless there is one, and adds the mount. */
MUST_CHECK bool project_populate(struct admission *admission, struct admitted_project *project,
                                 struct error *err);

void admitted_project_close(struct admitted_project *project);

/* project_survey.c. Returns the baseline as a file in memory, or -1, and adds the decisions about masks. */
int project_survey(struct admission *admission, const struct admitted_project *project, struct error *err);
