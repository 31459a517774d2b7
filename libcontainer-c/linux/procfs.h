/* Settings that are made through procfs. They go through a private procfs mount that is attached nowhere, so
 * nothing that a bundle or an image mounts over /proc can redirect a write. */
#pragma once

#include "spec/config.h"

/* Returns -1 on failure. */
int procfs_open_private(struct error *err);

MUST_CHECK bool procfs_set_sysctls(int procfs, pair_list sysctls, struct error *err);

/* The AppArmor profile and the SELinux label take effect at the next exec, whether by this process or by a
 * child. */
bool process_has_labels(const struct process_config *process);
MUST_CHECK bool procfs_set_labels(int procfs, const struct process_config *process, struct error *err);

bool selinux_is_enabled(void);
