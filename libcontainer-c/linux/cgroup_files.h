/* Internal to the cgroup code: finding a controller's directory, and reading and writing its files. */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

#include <inttypes.h>

/* Returns the controller's directory, or NULL. On pure v2 all controllers share one directory. The name ""
 * asks for the v2 tree. */
const struct cgroup_directory *cgroup_directory_of(const struct cgroup *cgroup, const char *controller);

/* The controller is the part of the file's name before the first dot. */
MUST_CHECK bool cgroup_write(const struct cgroup *cgroup, const char *file, struct error *err,
                             const char *format, ...) PRINTF_LIKE(4, 5);
bool cgroup_has_file(const struct cgroup *cgroup, const char *file);

/* Opens a file that takes many writes. These writes bypass the journal. Returns -1 on failure. */
int cgroup_open_to_write(const struct cgroup *cgroup, const char *file, struct error *err);

MUST_CHECK bool cgroup_read(struct arena *arena, const struct cgroup *cgroup, const char *file,
                            struct bytes *text, struct error *err);

/* Reads the file's only number or, with `key`, the number on the line that starts with `key`. */
MUST_CHECK bool cgroup_read_number(const struct cgroup *cgroup, const char *file, const char *key,
                                   uint64_t *value, struct error *err);

/* Writes nothing for an absent value or for 0, which engines send to mean "leave it alone". */
MUST_CHECK bool cgroup_write_given(const struct cgroup *cgroup, const char *file, struct maybe number,
                                   struct error *err);

/* For the few settings where 0 is a real value. Writing 0 to a missing file succeeds, because an older kernel
 * without the file behaves as if it were 0. */
MUST_CHECK bool cgroup_write_resettable(const struct cgroup *cgroup, const char *file, struct maybe number,
                                        struct error *err);

/* Like cgroup_write_given, with -1 written as "max". */
MUST_CHECK bool cgroup_write_limit(const struct cgroup *cgroup, const char *file, struct maybe limit,
                                   struct error *err);

/* Call this when the kernel does not account for swap. A swap limit then holds only if the host has no swap,
 * and otherwise this fails. */
MUST_CHECK bool cgroup_check_swap_is_moot(struct error *err);

MUST_CHECK bool cgroup_v1_limit(const struct cgroup *cgroup, const struct resources *resources,
                                struct error *err);
MUST_CHECK bool cgroup_v2_limit(const struct cgroup *cgroup, const struct resources *resources,
                                struct error *err);
MUST_CHECK bool cgroup_v1_limit_devices(const struct cgroup *cgroup, device_rule_list rules,
                                        struct error *err);
MUST_CHECK bool cgroup_v1_inherit_cpuset(const char *path, struct error *err);
MUST_CHECK bool cgroup_v2_enable_controllers(const struct cgroup_directory *directory, struct error *err);
MUST_CHECK bool cgroup_v2_filter_devices(const char *path, device_rule_list rules, struct error *err);
