/* What the rules of `enforce` share, and the rules themselves. Each rule either changes the plan and records
 * a decision that says why, or refuses the bundle. enforce.c calls them in order. */
#pragma once

#include "spec/enforce.h"

/* Appended to the detail of each decision that hides a file, to tell the user how to get the file back. */
#define HOW_TO_SHOW " (mounts.mask; to allow it: mounts.allow)"

struct enforcement {
    struct arena *arena;
    const struct profile *profile;
    const struct facts *facts;
    struct verdict *verdict;
    struct sandbox_plan *plan;      /* points into `verdict` */
    struct config *config;          /* points into `plan` */
    struct process_config *process; /* points into `verdict` */
    struct error *err;
};

/* Records a change. `subject` is a kind of thing, such as "mount". `name` says which one, and may be NULL. */
void decide(struct enforcement *e, const char *action, const char *subject, const char *name, const char *key,
            const char *detail);

/* `key` is the policy key that would allow the bundle, or "enforce" if only turning enforcement off would. */
void record_refusal(struct enforcement *e, const char *key, const char *format, ...) PRINTF_LIKE(3, 4);
#define refuse(e, key, ...) (record_refusal(e, key, __VA_ARGS__), error_result())

MUST_CHECK bool enforce_annotations(struct enforcement *e);
MUST_CHECK bool enforce_namespaces(struct enforcement *e);
MUST_CHECK bool enforce_sysctls(struct enforcement *e);
MUST_CHECK bool enforce_devices(struct enforcement *e);
MUST_CHECK bool enforce_mounts(struct enforcement *e);
MUST_CHECK bool enforce_root(struct enforcement *e);
MUST_CHECK bool enforce_scratch_places(struct enforcement *e);
MUST_CHECK bool enforce_resources(struct enforcement *e);
MUST_CHECK bool enforce_rlimits(struct enforcement *e);
MUST_CHECK bool enforce_privileges(struct enforcement *e);
MUST_CHECK bool enforce_identity(struct enforcement *e);
MUST_CHECK bool enforce_gvisor(struct enforcement *e);
MUST_CHECK bool enforce_gvisor_update(struct enforcement *e);
MUST_CHECK bool enforce_microvm(struct enforcement *e);
MUST_CHECK bool enforce_microvm_update(struct enforcement *e);
void enforce_gvisor_process(struct enforcement *e);
void enforce_oom_score(struct enforcement *e);
void enforce_exec_home(struct enforcement *e);
void enforce_pause(struct enforcement *e);
void enforce_environment(struct enforcement *e);

/* Rules for the back ends that bring their own kernel. remove_kernel_mounts returns the removed mounts (proc,
 * sysfs and the like) that the guest kernel has to make itself. */
MUST_CHECK bool check_guest_possible(struct enforcement *e);
mount_list remove_kernel_mounts(struct enforcement *e);
void enforce_guest_labels(struct enforcement *e);

/* Lets runsc or QEMU open /dev/kvm. The workload cannot use the rule, as its root has no host device node. */
void allow_kvm_device(struct enforcement *e);

/* Sets `*keep` to false if the mount is to be removed. */
MUST_CHECK bool enforce_bind(struct enforcement *e, struct mount *mount, bool *keep);

/* A volume may be mounted twice, or both whole and by a subPath. Its files must count only once. */
void charge_each_volume_once(struct enforcement *e);

/* Each returns why a host file may not be shown to a workload, as a phrase that begins "is" or "holds", or
 * NULL if it may be shown. entries_danger looks for credential stores among a directory's entries. */
const char *host_object_danger(struct enforcement *e, const struct host_object *object);
const char *rootfs_danger(struct enforcement *e, const struct host_object *rootfs);
const char *entries_danger(struct enforcement *e, const struct source_facts *directory);

/* Whether any of the object's paths, or a directory above one, matches any of the patterns. */
bool is_listed(const struct host_object *object, string_list patterns);

/* The object at the relative `path` within a directory that has all of `names`. */
struct host_object host_object_within(struct arena *arena, string_list names, const char *path);
bool is_in_engine_directory(struct enforcement *e, const struct host_object *object);

bool is_engine_secret(const struct host_object *object);

/* These fail for a config that cannot run under any profile. */
MUST_CHECK bool check_supported(const struct config *config, struct error *err);
MUST_CHECK bool check_runnable(const struct sandbox_plan *plan, const struct facts *facts, struct error *err);
