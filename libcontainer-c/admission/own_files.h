/* The files and directories that are runcage's own, which no workload is given. */
#pragma once

#include "libcontainer-c/admission/admission.h"

#include <sys/stat.h>

/* The state, the cache, the log, the policy, and every profile's secret files and artifacts.dir. */
string_list runtimes_own_paths(const struct admission *admission);

struct guarded_file {
    struct stat status;
    enum guarded_kind kind;
    bool unknown; /* the file could not be examined, so every file is treated as if it were this one */
};

typedef LIST(struct guarded_file) guarded_files;

/* Finds runcage's own paths, the rotated logs and the host's credential stores, as far as they exist. They
 * are identified by device and inode, and so are recognised under any name. */
guarded_files guarded_files_find(const struct admission *admission);

/* Returns words for what kind of guarded file this is, or NULL if it is not guarded. */
const char *guarded_files_describe(guarded_files files, const struct stat *status);
