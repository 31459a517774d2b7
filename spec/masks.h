/* Decides which files in a bound or copied directory are hidden from a workload. The caller walks the
 * directory and reads the files. These functions say which files to read, and which masks follow from the
 * findings. */
#pragma once

#include "spec/enforce.h"

/* A bind is searched in its top directory and this many levels of directories below it. */
enum { BIND_SEARCH_DEPTH = 4 };

/* Where a file lies relative to a repository's .git directory. */
enum git_place { OUTSIDE_GIT, IN_GIT_DIRECTORY, IN_GIT_LOGS };

/* Returns the rule for the file `name`. `directory` is the real path of the directory that holds it. */
enum mask_rule mask_rule_for(const struct profile *profile, const char *directory, const char *name,
                             bool is_directory, enum git_place place);

bool mask_rule_reads_content(enum mask_rule rule);

/* Whether the content makes the file a secret. For git's files, this also sets `finding->cleaned`. */
bool mask_rule_matches(struct arena *arena, struct bytes content, struct secret_finding *finding);

bool is_masked_name(const struct profile *profile, const char *name);
bool is_in_credential_store(const char *path);

struct mask_request {
    const struct profile *profile;
    string_list names; /* the directory's paths on the host */
    const struct secret_findings *findings;
    const char *subject; /* how decisions name the directory: "path /project" */
    bool is_copy;        /* a copy omits a masked file, whereas a bind shows an empty one */
    bool writable;       /* a git commit in the directory would reach the host */
};

/* Returns the masks sorted by path, and adds a decision for each thing that the caller should be told. */
mask_list masks_choose(struct arena *arena, const struct mask_request *request, decision_list *decisions);

const struct mask *mask_find(mask_list masks, const char *path);
