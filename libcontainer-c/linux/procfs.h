/* Settings made through procfs. The handle is a mount of our own that is attached nowhere, so nothing
 * that a bundle or an image mounts over /proc can redirect a write. */
#pragma once

#include "spec/config.h"

/* Failure is -1. */
int procfs_open_private(struct error *err);

MUST_CHECK bool procfs_set_sysctls(int procfs, pair_list sysctls, struct error *err);

/* The AppArmor profile and the SELinux label take effect at the next exec, also a child's. */
bool process_has_labels(const struct process_config *process);
MUST_CHECK bool procfs_set_labels(int procfs, const struct process_config *process, struct error *err);

bool selinux_is_enabled(void);
