/* User namespaces: making one with given ID maps, and handing out ranges of host IDs. */
#pragma once

#include "spec/config.h"

/* Returns a descriptor of a new user namespace with no process in it, to join or to ID-map a mount with.
 * Returns -1 on failure. */
int user_namespace_create(id_mapping_list uids, id_mapping_list gids, struct error *err);

/* Like user_namespace_create, but the namespace belongs to `owner`, which takes privilege unless that is the
 * caller. The kernel charges what is used inside, such as inotify instances, to the owner's quotas. */
int user_namespace_create_for(uint32_t owner, id_mapping_list uids, id_mapping_list gids, struct error *err);

/* Like user_namespace_create, with every ID of the caller's namespace mapped to itself. */
int user_namespace_create_mirror(struct error *err);

MUST_CHECK bool user_namespace_read_maps(struct arena *arena, int fd, id_mapping_list *uids,
                                         id_mapping_list *gids, struct error *err);

bool in_hosts_user_namespace(void);

/* False if the ID has no mapping. */
MUST_CHECK bool id_on_host(id_mapping_list mappings, uint32_t id, uint32_t *host_id);

/* Claims a range of host IDs that no other sandbox on this machine holds. The claim lasts until the returned
 * descriptor is closed, so a crash cannot leak it. Returns -1 on failure. */
int id_range_claim(struct id_mapping *range, struct error *err);
