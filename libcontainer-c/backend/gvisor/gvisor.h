/* The gVisor back end: a proxy init whose machine is runsc. */
#pragma once

#include "libcontainer-c/backend/proxy/proxy.h"

/* Indexes into the handles' `vm_files`, which this back end's `prepare` opens. */
enum { VM_FILES_AGENT };

/* release.c. Finds runsc, and refuses one that is too old. */
MUST_CHECK bool runsc_examine(struct arena *arena, struct gvisor_settings *settings, const char *cache,
                              const char **version, struct error *err);
bool runsc_waits_for_barrier(const char *version);

/* stage.c: puts the tree where runsc's config says, and later gives the proxy init its /dev back. */
MUST_CHECK bool stage_show_tree(const struct setup *setup, int stage, mount_list *shown, struct error *err);
MUST_CHECK bool stage_return_dev(const struct setup *setup, int stage, struct error *err);

/* Whether gVisor must not cache the root: because the engine copies files into it, or because there are more
 * mounts than runsc can take, so that most binds are seen through it. */
bool stage_root_is_shared(const struct sandbox_plan *plan);

/* Whether gVisor itself has to refuse writes to the root. Where gVisor does not cache, it reports success for
 * a chmod or a utimes that the host refused. */
bool stage_root_is_read_only(const struct sandbox_plan *plan);

/* runsc.c. Starts runsc, and returns once runsc has a mount namespace of its own. */
MUST_CHECK bool runsc_start(const struct setup *setup, int stage, mount_list shown, struct machine *runsc,
                            struct error *err);
