/* What the git repositories in a directory know of the secrets that were found in it. No git is run: a
 * repository's settings can name programs. */
#pragma once

#include "spec/facts.h"

/* In a submodule or a linked worktree, .git is a file that names the git directory. Returns that name, which
 * is cut out of `content` in place, or NULL if it is no such file. */
const char *git_file_target(struct bytes content);

/* `work_trees` are the directories within `root` that have a .git, with "" for `root` itself. `bytes_read` is
 * carried from call to call, and bounds them together. */
MUST_CHECK bool repositories_examine(struct arena *arena, int root, string_list work_trees,
                                     size_t *bytes_read, struct secret_findings *findings, struct error *err);
