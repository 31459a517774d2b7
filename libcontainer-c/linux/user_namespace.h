/* User namespaces: making one with given ID maps, and handing out ranges of host IDs. */
#pragma once

#include "spec/config.h"

/* A descriptor of a new, empty user namespace, to join or to map a mount with; or -1. */
int user_namespace_create(id_mapping_list uids, id_mapping_list gids, struct error *err);

/* Likewise, one in which each of our IDs is itself. */
int user_namespace_create_mirror(struct error *err);

MUST_CHECK bool user_namespace_read_maps(struct arena *arena, int fd, id_mapping_list *uids,
                                         id_mapping_list *gids, struct error *err);

bool in_hosts_user_namespace(void);

/* False if the ID has no mapping. */
MUST_CHECK bool id_on_host(id_mapping_list mappings, uint32_t id, uint32_t *host_id);

/* Finds a range that nobody on this machine holds, and not the one that was handed out last. It is held
 * until the returned descriptor is closed, so a crash cannot leak it. Failure is -1. */
int id_range_claim(struct id_mapping *range, struct error *err);
