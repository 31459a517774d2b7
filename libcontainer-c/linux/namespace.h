/* Namespaces: opening, making and joining them. */
#pragma once

#include "spec/config.h"

#include <sys/stat.h>
#include <sys/types.h>

/* Opens a namespace file, and checks that it is of this type. Returns -1 on failure. */
int namespace_open(const char *path, enum namespace_type type, struct error *err);

/* Stats the namespace of `process`, which is a pid in digits or "self". Compare two results with
 * same_file. */
bool namespace_of(const char *process, enum namespace_type type, struct stat *identity);

MUST_CHECK bool namespace_make(enum namespace_type type, struct error *err);
MUST_CHECK bool namespace_join(int fd, enum namespace_type type, struct error *err);

/* Joins, in one call, those of a process's namespaces that are in `types` (one bit for each) and differ from
 * the caller's. */
MUST_CHECK bool namespace_join_process(int pidfd, pid_t pid, unsigned types, struct error *err);

/* A caller that is not root first enters the user namespace that owns the network namespace, to gain the
 * right to join. */
MUST_CHECK bool namespace_join_network(int fd, struct error *err);

/* Calls `visit` inside a network namespace, and leaves the caller where it was. Descriptors that `visit`
 * opens stay open in the caller. */
MUST_CHECK bool namespace_visit_network(int fd, bool (*visit)(void *context, struct error *err),
                                        void *context, struct error *err);

/* Opens the caller's network namespace. Returns a descriptor, or -1. */
int namespace_open_own_network(struct error *err);

/* Acts on the caller's network namespace. */
MUST_CHECK bool loopback_bring_up(struct error *err);

/* Call this after making a time namespace. The kernel accepts offsets only before any process has entered
 * it. */
MUST_CHECK bool namespace_set_time_offsets(const struct config *config, struct error *err);
