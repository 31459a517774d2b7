/* Transient systemd scopes, for the systemd cgroup driver. The warden is the scope's first process, and the
 * container gets a cgroup beneath the scope's. That way the scope lasts until the receipt is written, and
 * systemd, which rewrites a unit's own limits at every reload, never touches the container's. */
#pragma once

#include "spec/schema.h"

struct scope {
    const char *unit; /* NULL without systemd */
    bool of_user;     /* the scope belongs to the caller's own service manager, and not the system's */
};

/* Reads a linux.cgroupsPath of the form SLICE:PREFIX:NAME; NULL gives a default. */
MUST_CHECK bool scope_name(struct arena *arena, const char *cgroups_path, const char *id, bool of_user,
                           struct scope *scope, const char **slice, struct error *err);

/* Starts the scope around the calling process, and gives the cgroup path that the container is to have.
 * Annotations named org.systemd.property.NAME become properties of the unit. */
MUST_CHECK bool scope_start(struct arena *arena, const struct scope *scope, const char *slice,
                            pair_list annotations, const char **cgroup_path, struct error *err);

/* Asks systemd to move the calling process into the warden's cgroup. An unprivileged user can move a process
 * into the container's cgroup only from within the same delegated tree. */
MUST_CHECK bool scope_join(const struct scope *scope, struct error *err);

bool scope_holds_caller(const struct scope *scope);
MUST_CHECK bool scope_stop(const struct scope *scope, struct error *err);
