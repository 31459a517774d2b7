/* A receipt that its own warden did not get into the log. */
#pragma once

#include "libcontainer-c/state/store.h"

/* For a locked container whose warden is done or dead. Fails if it was started and still has no receipt. */
MUST_CHECK bool receipt_make_good(struct container *container, struct error *err);
