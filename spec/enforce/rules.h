/* What the rules of `enforce` share. Each rule changes the plan and says why, or refuses. */
#pragma once

#include "spec/enforce.h"

/* Ends the detail of a decision that hides a file. */
#define HOW_TO_SHOW " (mounts.mask; to allow it: mounts.allow)"

struct enforcement {
    struct arena *arena;
    const struct profile *profile;
    const struct facts *facts;
    struct verdict *verdict;
    struct sandbox_plan *plan;      /* the verdict's */
    struct config *config;          /* the plan's */
    struct process_config *process; /* the verdict's */
    struct error *err;
};

/* `subject` is a kind of thing and `name`, which may be NULL, the one that is meant. */
void decide(struct enforcement *e, const char *action, const char *subject, const char *name, const char *key,
            const char *detail);

/* `key` is the one that would allow it: "enforce" if nothing short of plain OCI behaviour does. */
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

/* For the back ends with a kernel of their own. The second returns the mounts that are that kernel's. */
MUST_CHECK bool check_guest_possible(struct enforcement *e);
mount_list remove_kernel_mounts(struct enforcement *e);
void enforce_guest_labels(struct enforcement *e);

/* Sets `*keep` to false if the mount is to be removed. */
MUST_CHECK bool enforce_bind(struct enforcement *e, struct mount *mount, bool *keep);

/* A volume may be mounted twice, or both whole and by a subPath. Its files must count only once. */
void charge_each_volume_once(struct enforcement *e);

/* Turns MOUNT_ATTR_ bits on for a mount and all beneath it. Returns whether that changed anything. */
bool restrict_mount(struct mount *mount, uint64_t attributes);

/* Why a host object may not be shown to a workload, as "is ..." or "holds ...", or NULL if it may. */
const char *host_object_danger(struct enforcement *e, const struct host_object *object);
const char *rootfs_danger(struct enforcement *e, const struct host_object *rootfs);
const char *entries_danger(struct enforcement *e, const struct source_facts *directory);

struct host_object entry_of(struct enforcement *e, const struct host_object *directory, const char *entry);
bool is_listed(const struct host_object *object, string_list patterns);
bool is_in_engine_directory(struct enforcement *e, const struct host_object *object);

bool any_name_matches(const struct host_object *object, const char *pattern);
bool is_engine_secret(const struct host_object *object);
bool looks_like_credential(const char *value);

/* What no profile can run. */
MUST_CHECK bool check_supported(const struct config *config, struct error *err);
MUST_CHECK bool check_runnable(const struct sandbox_plan *plan, const struct facts *facts, struct error *err);
