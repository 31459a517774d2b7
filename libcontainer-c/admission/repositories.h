/* Finds out what the git repositories in a directory know of the secrets that were found there. git itself is
 * never run, because a repository's settings can make it start any program. */
#pragma once

#include "spec/facts.h"

/* In a submodule or a linked worktree, .git is a file that names the git directory. Given that file's
 * content, this returns the name, which it terminates in place, or NULL if the content has another form. */
const char *git_file_target(struct bytes content);

/* `work_trees` are the directories within `root` that have a .git, with "" for `root` itself. The caller
 * carries `bytes_read` from call to call, so that one limit bounds them all. `top_git_directory` is NULL, or
 * the descriptor of a directory that is to be shown as the .git of `root`. */
MUST_CHECK bool repositories_examine(struct arena *arena, int root, const int *top_git_directory,
                                     string_list work_trees, size_t *bytes_read,
                                     struct secret_findings *findings, struct error *err);
