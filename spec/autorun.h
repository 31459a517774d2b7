/* Recognises files that shells, git, editors and agents run or obey merely because they exist. A workload
 * could use one to run code on the host, so none may leave a sandbox. Nothing here touches a file system. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

enum { AUTORUN_OPENING_BYTES = 64 };

/* Returns why a file or directory must not be put at the clean, absolute `path`, or NULL if it may. `opening`
 * is the file's first AUTORUN_OPENING_BYTES as a string, or NULL for a directory. Only the last component is
 * judged, with the earlier ones as context. So the caller must ask about every directory that the workload
 * named, but not about those that the user chose. */
const char *autorun_reason(const char *path, const char *opening);

/* Likewise for a symlink, wherever it leads. */
const char *autorun_link_reason(const char *path);

/* The mode that a workload's file or directory gets on the host, before the umask. It is never setuid or
 * setgid, and gives the group and others no access unless they could read the file inside the sandbox. */
mode_t autorun_safe_mode(mode_t mode);
