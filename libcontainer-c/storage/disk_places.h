/* The places on disk that count towards a sandbox's scratch caps: its layer and its volumes. */
#pragma once

#include "libcontainer-c/isolation/launch.h"
#include "libcontainer-c/storage/disk_usage.h"
#include "spec/facts.h"

struct disk_place {
    int fd;
    const char *path;
    dev_t device;
    enum charge charge;
    bool is_layer;
    struct disk_usage baseline; /* with CHARGE_GROWTH: what was there before the container's first run */
};

struct disk_places {
    LIST(struct disk_place) list;
    struct disk_usage usage; /* the usage at the moment when the places were opened */
};

#define OWNED_DISK_PLACES CLEANUP(disk_places_close) struct disk_places

/* Opens and counts the plan's places. If the root is an engine's layer, the baselines outlast a restart.
 * For a lasting sandbox, `layer` names its own. */
MUST_CHECK bool disk_places_open(struct arena *arena, const struct sandbox_plan *plan,
                                 const struct layer_facts *layer, const struct handles *handles,
                                 struct disk_places *places, struct error *err);
void disk_places_close(struct disk_places *places);

/* Counts the places again, and adds their growth beyond the baselines to `usage`. */
MUST_CHECK bool disk_places_count(const struct disk_places *places, struct disk_count *count,
                                  struct disk_usage *usage, struct error *err);
