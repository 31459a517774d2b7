/* A plan is all that a back end is told: a config, and the controls that a config cannot express. */
#pragma once

#include "spec/config.h"
#include "spec/profile.h"

struct plan {
    struct config config;
    enum backend backend;
    bool enforced;              /* false is plain OCI behaviour */
    uint64_t limits[LIMITS];    /* those in force, after the bundle has tightened them */
    bool layered;               /* the root is an overlay that writes to scratch */
    string_list scratch_places; /* writable, although the root is not */
    bool unique_ids;            /* the user namespace gets a range that no other execution has */
    bool sealed;                /* no network but loopback */
    bool filtered;              /* runcage's own seccomp filters apply */
    bool idle;                  /* a pod's pause container: runcage's idle loop runs in place of a program */
    string_list dropped_env;    /* the names */
};

/* The plan that does just what the config says. */
struct plan plan_from_config(const struct config *config);

/* The workload's environment, with runcage's own variables. */
string_list plan_environment(struct arena *arena, const struct plan *plan, const char *execution);

/* Who the annotations claim asked, and the image that they name; NULL where they do not say. */
const char *config_principal(const struct config *config);
const char *config_image(const struct config *config);

/* runcage's own filters. Both apply, the first loaded first. */
enum { OWN_FILTERS = 2 };
void own_filters(struct arena *arena, struct seccomp_profile filters[OWN_FILTERS]);
