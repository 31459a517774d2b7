/* Changing a tmpfs that is in use. */
#pragma once

#include "base/error.h"

/* Lowers its size and its number of files to these, where they are higher; UINT64_MAX leaves one alone.
 * `root` is the mount's, in any mount namespace. The kernel gives no limit to a tmpfs that began with none.
 */
MUST_CHECK bool tmpfs_shrink(int root, uint64_t bytes, uint64_t files, struct error *err);
