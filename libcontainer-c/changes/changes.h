/* Shows what a sandbox has changed in its project, and applies that to the host's directory. All of it runs
 * on the host and only reads the layers, which are hostile. No process may write to them meanwhile. */
#pragma once

#include "libcontainer-c/audit/records.h"
#include "libcontainer-c/protocol/session.h"
#include "libcontainer-c/storage/project.h"
#include "spec/plan.h"

/* One diff or one apply. */
struct review {
    struct arena *arena;
    const struct project *project; /* `upper` is -1 for a snapshot */
    bool rootless;                 /* the layers are a rootless sandbox's */
    granted_list secrets;

    /* A directory in which applies note what they did, so that a later one starts from there; -1 for none. */
    int memory;

    /* Called when the layers are no longer needed, perhaps more than once. It may be NULL. */
    void (*release)(void *context);
    void *context;

    /* What was left out, in lines that are safe to print. These are filled in on failure too. */
    string_list notes;
    size_t unlisted_notes;
    bool incomplete; /* it was more than git's own notes, or than what no patch can carry */
};

/* For a person: `notes`, and a last line if there were too many. */
string_list review_notes(const struct review *review);

struct diff {
    string_list files; /* "src/main.c | +3 -1" */
    const char *sum;
    size_t count; /* 0 only if an apply would have nothing to do or to say */
    int patch;    /* a file in memory, positioned at its start; -1 if none was asked for */
};

void diff_close(struct diff *diff);
#define OWNED_DIFF CLEANUP(diff_close) struct diff
#define NO_DIFF ((struct diff){.patch = -1})

MUST_CHECK bool changes_diff(struct review *review, bool with_patch, struct diff *diff, struct error *err);

/* Sets `*reason` if a new git object holds a granted secret, or cannot be searched for one. */
MUST_CHECK bool changes_search_objects(struct review *review, const char **reason, struct error *err);

struct apply_options {
    const char *store;                   /* runtime_images(), beside whose layers the journals are kept */
    string_list except;                  /* paths in the project that stay as the host has them */
    const struct provenance *provenance; /* for the audit log */
    int view; /* the overlay itself, if the sandbox goes on working in it; -1 for none */
};

/* Changes the host's directory wholly or not at all. `sum` gets a line for a person. */
MUST_CHECK bool changes_apply(struct review *review, const struct apply_options *options, const char **sum,
                              struct error *err);

struct answer_sink {
    bool (*put)(void *context, enum session_kind kind, const char *bytes, size_t length); /* sets errno */
    void *context;
};

/* Serves an ASK_DIFF or an ASK_APPLY, and returns its end. */
struct session_end changes_answer(struct review *review, const struct session_request *request,
                                  struct apply_options options, const struct answer_sink *sink);

/* Sums all that the applies have noted in a review's `memory`. NULL if there was no apply. */
const struct applied_changes *changes_applied(struct arena *arena, int memory);

/* Undoes the applies that were killed halfway, and adds their staging directories to `removed`. */
MUST_CHECK bool applies_collect_garbage(struct arena *arena, const char *store, string_list *removed,
                                        struct error *err);
