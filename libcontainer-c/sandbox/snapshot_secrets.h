/* Keeps a sandbox's granted secrets out of its snapshots. */
#pragma once

#include "libcontainer-c/sandbox/sandbox.h"
#include "libcontainer-c/storage/snapshot.h"

enum on_secret {
    SECRET_REFUSES,     /* the snapshot fails with EKEYREJECTED */
    SECRET_IS_LEFT_OUT, /* for a snapshot that is the last chance to save the work */
};

/* Does snapshot_copy, with a search of the files and of the project's new git objects. */
MUST_CHECK bool snapshot_copy_screened(struct arena *arena, const struct process *init,
                                       struct snapshot *snapshot, enum on_secret on_secret,
                                       struct error *err);

/* Writes what a saved snapshot has left out to the audit log, and returns that line. NULL if it is whole. */
const char *snapshot_report_omissions(struct arena *arena, const struct process *init,
                                      const struct snapshot *snapshot);
