/* Shrinks a tmpfs that is in use. */
#pragma once

#include "base/error.h"

/* Lowers the size and the inode count to these values where they are higher. UINT64_MAX leaves a value alone.
 * `root` is the root of the mount, in any mount namespace. The kernel refuses to limit a tmpfs that was
 * mounted without a limit. */
MUST_CHECK bool tmpfs_shrink(int root, uint64_t bytes, uint64_t files, struct error *err);
