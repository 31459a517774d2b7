/* What the git repositories in a folder know of the secrets that were found in it. No git is run: a
 * repository's settings can name programs. */
#pragma once

#include "spec/facts.h"

/* `work_trees` are the folders within `root` that have a .git, with "" for `root` itself. `bytes_read` is
 * carried from call to call, and bounds them together. */
MUST_CHECK bool repositories_examine(struct arena *arena, int root, string_list work_trees,
                                     size_t *bytes_read, struct secret_findings *findings, struct error *err);
