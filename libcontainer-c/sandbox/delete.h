/* `delete`, for those who have the container open already. */
#pragma once

#include "libcontainer-c/state/store.h"

/* As with --force. It must not be locked. */
MUST_CHECK bool container_force_out(struct container *container, struct error *err);
