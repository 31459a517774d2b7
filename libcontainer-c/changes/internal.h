/* What the files of changes/ share. Each uses only those above it here. Paths are relative to the project's
 * top, whose own path is "". */
#pragma once

#include "base/digest.h"
#include "libcontainer-c/changes/changes.h"

/* What a path holds, before or after a change. */
struct version {
    mode_t mode; /* 0 if nothing is there */
    uint64_t size;
    uint64_t unstored; /* the bytes that reading it yields beyond what it takes on disk */

    /* The content is `bytes`, or else that of `entry`, or else that of the file at `path` beneath `root`. */
    const char *bytes;
    const struct baseline_entry *entry;
    int root;
    const char *path;

    const char *sha256; /* NULL until it is known. Content that is read must then match it. */
    const char *staged; /* for a git index that is or was applied, its git_index_digest; else NULL */
};

struct change {
    const char *path;
    struct version before, after;
};

typedef LIST(struct change) change_list;

/* A review, with all that it has open. */
struct survey {
    struct review *review;
    struct arena *arena;
    const struct baseline *baseline;
    struct baseline_sources host;
    LIST(int) layers; /* the highest first */
    uint64_t lookups;
    int lock;

    change_list changes; /* in strcmp's order, so a directory precedes what it holds */
    change_list applied; /* `after` is what an earlier apply left on the host */
    string_list masked;  /* the masked paths that the sandbox has written to */
};

/* notes.c */
enum weight { NOTE_MINOR, NOTE_MAJOR };

const char *path_for_people(const struct survey *survey, const char *path);
void note(struct survey *survey, enum weight weight, const char *path, const char *what, const char *why);
const char *plural(uint64_t count);

/* version.c */
const char *path_below(struct arena *arena, const char *directory, const char *name);
const char *path_above(struct arena *arena, const char *path);
bool version_has_content(const struct version *version);
struct version version_in_baseline(const struct baseline_entry *entry);

/* Follows no link. If one is in the way, nothing is at the path. */
MUST_CHECK bool version_find(int root, const char *path, struct version *version, struct stat *status,
                             struct error *err);

/* The content of a symlink is its target. These fail with the code ESTALE if the host no longer has it. */
MUST_CHECK bool version_load(struct arena *arena, struct survey *survey, struct version *version,
                             struct bytes *content, struct error *err);
MUST_CHECK bool version_copy(struct survey *survey, struct version *version, int to, struct error *err);
MUST_CHECK bool version_hash(struct survey *survey, struct version *version, struct error *err);

/* What cannot be read is equal to nothing. */
bool versions_are_equal(struct survey *survey, struct version *a, struct version *b);

/* git.c */

/* Where the host keeps a path. Only for a linked worktree is that ever outside the project's directory. */
struct host_place {
    enum baseline_source source;
    const char *path;
};

struct host_place host_place_of(const struct baseline *baseline, const char *path);

/* What follows ".git/" in a path, "" for a ".git" itself, or NULL. */
const char *git_part(const struct baseline *baseline, const char *path);
bool git_refuses_path(const char *path, mode_t mode);

/* Whether two versions of an index record the same files. Git rewrites its index even for `git status`. */
bool git_indexes_agree(struct survey *survey, const char *path, struct version *a, struct version *b);

/* Masks mark their files as unchanged in the index that a sandbox sees. On the host such a mark would hide an
 * edit from `git status`, so an index that comes out gets the host's marks in place of its own. */
void git_index_prepare(struct survey *survey, const char *path, struct version *index, struct version *host);

/* `entry` may be NULL. A git index that was only marked is not. */
bool is_masked(const struct baseline *baseline, const struct baseline_entry *entry);

/* applied.c */
void changes_sort(change_list *changes);
struct change *changes_find(change_list changes, const char *path);
MUST_CHECK bool applied_read(struct survey *survey, struct error *err);
struct applied_changes applied_sum(struct arena *arena, change_list changes);

/* Adds to what is noted. Each change's `after` has its hash. */
MUST_CHECK bool applied_write(struct survey *survey, change_list more, struct error *err);

/* view.c: what the sandbox sees at a path, worked out from the layers as overlayfs does it. */
struct layer_directory {
    size_t layer;
    const char *path;
};

struct node {
    struct version version;

    /* A directory merges these. */
    LIST(struct layer_directory) directories;
    const struct baseline_entry *base; /* may be NULL */

    bool is_masked; /* it is one of the baseline's masked entries */
};

MUST_CHECK bool view_find(struct arena *arena, struct survey *survey, const char *path, struct node *node,
                          struct error *err);
MUST_CHECK bool view_child(struct arena *arena, struct survey *survey, const struct node *parent,
                           const char *name, struct node *node, struct error *err);

/* survey.c. `lock` is LOCK_SH or LOCK_EX, on the host's directory. Close the survey after a failure too. */
MUST_CHECK bool survey_open(struct survey *survey, struct review *review, int lock, struct error *err);
MUST_CHECK bool survey_list_changes(struct survey *survey, struct error *err);
void survey_release(const struct survey *survey);
void survey_close(struct survey *survey);
#define OWNED_SURVEY CLEANUP(survey_close) struct survey

/* patch.c: has the diff program decompress the new git objects. Unless `*reason` is set already, it is set if
 * one of them holds a granted secret or cannot be searched. */
MUST_CHECK bool git_objects_search(struct survey *survey, const char **reason, struct error *err);

/* hold_back.c: takes the changes that must not reach the host out of the survey's list, and notes each. */
MUST_CHECK bool hold_back(struct survey *survey, string_list except, struct error *err);
