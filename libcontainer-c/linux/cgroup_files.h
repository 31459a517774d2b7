/* What the cgroup files share: finding a controller's directory, and reading and writing in it. */
#pragma once

#include "libcontainer-c/linux/cgroup.h"

#include <inttypes.h>

/* On pure v2 every controller is in the one directory. "" asks for the v2 tree. NULL if there is none. */
const struct cgroup_directory *cgroup_directory_of(const struct cgroup *cgroup, const char *controller);

/* The controller is the part of the file's name before the first dot. */
MUST_CHECK bool cgroup_write(const struct cgroup *cgroup, const char *file, struct error *err,
                             const char *format, ...) PRINTF_LIKE(4, 5);
bool cgroup_has_file(const struct cgroup *cgroup, const char *file);

/* For a file that takes many writes, which no journal notes. Failure is -1. */
int cgroup_open_to_write(const struct cgroup *cgroup, const char *file, struct error *err);

MUST_CHECK bool cgroup_read(struct arena *arena, const struct cgroup *cgroup, const char *file,
                            struct bytes *text, struct error *err);

/* The file's one number, or with `key` the number on the line that starts with it. */
MUST_CHECK bool cgroup_read_number(const struct cgroup *cgroup, const char *file, const char *key,
                                   uint64_t *value, struct error *err);

/* Writes nothing for an absent value or for 0, which engines send to mean "leave it alone". */
MUST_CHECK bool cgroup_write_given(const struct cgroup *cgroup, const char *file, struct maybe number,
                                   struct error *err);

/* For the few numbers where 0 is a value like any other. Writing 0 to a file that is not there is no error.
 */
MUST_CHECK bool cgroup_write_resettable(const struct cgroup *cgroup, const char *file, struct maybe number,
                                        struct error *err);

/* Like cgroup_write_given, with -1 written as "max". */
MUST_CHECK bool cgroup_write_limit(const struct cgroup *cgroup, const char *file, struct maybe limit,
                                   struct error *err);

/* Where the kernel does not account for swap, a limit on it holds only if the host has none. */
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
