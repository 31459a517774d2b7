/* Changes a project's directory wholly or not at all.
 *
 * New files are first made in a staging directory at the project's top. Then come steps, each of which is one
 * system call and can be taken back: an old file is renamed into the staging directory, and a new one out of
 * it. So the staging directory itself shows which steps were taken. The journal lists the steps from before
 * the first until after the last, and whoever finds one takes them back.
 *
 * Journals lie in STORE/applies and not in the project, where anyone could plant one. */
#pragma once

#include "libcontainer-c/storage/baseline.h"

/* Enough to tell that a file is still the same one, after a rename. */
struct fingerprint {
    uint64_t inode, size;
    int64_t seconds, nanoseconds;
    uint64_t mode;
};

struct fingerprint fingerprint_of(const struct stat *status);

struct step {
    enum step_kind { STEP_TAKE, STEP_PUT, STEP_CHMOD } kind;
    enum baseline_source source;
    struct fingerprint
        fingerprint;  /* of the file that the step moves or changes; a directory that moves is empty */
    uint64_t mode;    /* for STEP_CHMOD */
    const char *path; /* beneath the source */
};

struct journal {
    struct arena *arena;
    const char *path;
    int file;
    char staging_name[48];
    const char *root_paths[BASELINE_SOURCES];
    int roots[BASELINE_SOURCES], stagings[BASELINE_SOURCES];
    LIST(struct step) steps;
};

/* Locks a project's top directory, as flock does. Returns the descriptor that holds the lock, or -1. */
int project_lock(int top, int operation, struct error *err);

/* The caller holds the project's lock from here to the end. This first takes back the steps of an earlier
 * apply that was killed. After success, journal_end must follow. */
MUST_CHECK bool journal_begin(struct arena *arena, const char *store, const struct baseline *baseline,
                              struct journal *journal, struct error *err);

/* Where the file for the next STEP_PUT is to be made. The directory is -1 on failure. */
struct staged_name {
    int directory;
    char name[24];
};

struct staged_name journal_stage(struct journal *journal, enum baseline_source source, struct error *err);

/* Takes the steps, and makes sure that they are on disk. On failure, `*failed` is the step at fault or NULL.
 */
MUST_CHECK bool journal_run(struct journal *journal, const struct step **failed, struct error *err);

/* From here on the steps are not taken back. */
MUST_CHECK bool journal_commit(struct journal *journal, struct error *err);

/* Takes back the steps unless they were committed, and removes the staging directories and the journal. */
MUST_CHECK bool journal_end(struct journal *journal, struct error *err);

/* Ends the journals whose apply has died. */
MUST_CHECK bool journals_collect(struct arena *arena, const char *store, string_list *removed,
                                 struct error *err);
