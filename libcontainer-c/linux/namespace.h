/* Namespaces: opening, making and joining them, and the ID maps of a user namespace. */
#pragma once

#include "spec/config.h"

#include <sys/stat.h>
#include <sys/types.h>

/* Checks that the path is a namespace of this type. Failure is -1. */
int namespace_open(const char *path, enum namespace_type type, struct error *err);

/* Identifies the namespace of a process: a pid in digits, or "self". */
bool namespace_of(const char *process, enum namespace_type type, struct stat *identity);

MUST_CHECK bool namespace_make(enum namespace_type type, struct error *err);
MUST_CHECK bool namespace_join(int fd, enum namespace_type type, struct error *err);

MUST_CHECK bool namespace_write_id_maps(pid_t pid, const struct config *config, struct error *err);

/* False if the ID has no mapping. */
MUST_CHECK bool id_on_host(id_mapping_list mappings, uint32_t id, uint32_t *host_id);
