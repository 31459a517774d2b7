/* What a host would run without being asked: files that shells, git, editors and agents act on merely
 * because they are there. None of them leaves a sandbox. Nothing here touches a file system. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

enum { AUTORUN_OPENING_BYTES = 64 };

/* Why a file or directory must not be put at `path`, which is absolute and clean; or NULL if it may be.
 * `opening` is the first AUTORUN_OPENING_BYTES of a file as a string, and NULL for a directory.
 *
 * Only the last name is judged, in the light of those before it. So a caller asks about each directory that
 * the workload named on the way down, and not about those that the user chose. */
const char *autorun_reason(const char *path, const char *opening);

/* The mode that a workload's file or directory gets on the host, before the umask. It is never setuid or
 * setgid, and is closed to the group and to others if they could not read it inside. */
mode_t autorun_safe_mode(mode_t mode);
