/* Moves the running program onto another copy of its file, which is quicker than to start it again. */
#pragma once

#include "base/error.h"

/* Makes `file`, which must have the binary's content, the process's /proc/self/exe. That takes CAP_SYS_ADMIN,
 * Linux 5.15 with CONFIG_CHECKPOINT_RESTORE, and a single thread. After a failure the program still runs. */
MUST_CHECK bool own_image_move_to(int file, struct error *err);
