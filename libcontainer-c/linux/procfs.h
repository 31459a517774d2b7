/* Settings made through procfs. The handle is a mount of our own that is attached nowhere, so nothing
 * that a bundle or an image mounts over /proc can redirect a write. */
#pragma once

#include "spec/shape.h"

/* Failure is -1. */
int procfs_open_private(struct error *err);

MUST_CHECK bool procfs_set_sysctls(int procfs, pair_list sysctls, struct error *err);

/* The profile takes effect at the next exec. */
MUST_CHECK bool procfs_set_apparmor(int procfs, const char *profile, struct error *err);
