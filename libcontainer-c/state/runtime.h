/* Where the runtime keeps things, and the policy that it runs under. */
#pragma once

#include "spec/policy.h"

/* What a caller who takes runcage for runsc has asked for. It can only tighten the profile. */
struct runsc_wishes {
    bool gvisor;
    bool no_network;
    bool no_directfs;
    bool directfs; /* the caller asked for directfs, which only the policy can grant */
    enum gvisor_platform platform;
    string_list ignored;   /* flags that ask for something else than runcage does, as "--NAME=VALUE" */
    const char *debug_log; /* may be NULL */
};

/* The global flags. Whatever is NULL has its default. */
struct runtime {
    const char *root;
    const char *policy;
    const char *profile;
    bool systemd_cgroup;
    struct runsc_wishes runsc;
    enum rootless_mode { ROOTLESS_AUTO, ROOTLESS_YES, ROOTLESS_NO } rootless;
};

bool runtime_has_host_privilege(void);

/* Whether we act for a user: as that user, or as root of a user namespace that the user's engine made. */
bool runtime_is_rootless(void);

/* Whether a container that asks for no limit may run without a cgroup, if none can be made. */
bool runtime_may_lack_cgroups(const struct runtime *runtime);

const char *runtime_root(struct arena *arena, const struct runtime *runtime);
const char *runtime_absolute(struct arena *arena, const char *path);
const char *runtime_base(struct arena *arena);
const char *runtime_empty_root(struct arena *arena);
const char *runtime_cache(struct arena *arena);
const char *runtime_images(struct arena *arena);       /* likewise */
const char *runtime_users_policy(struct arena *arena); /* the user's own policy file; NULL for root */
const char *runtime_audit_log(struct arena *arena, const struct policy *policy);

/* Returns the policy's audit settings, with the default paths filled in. */
struct audit_settings runtime_audit_settings(struct arena *arena, const struct policy *policy);

MUST_CHECK bool runtime_load_policy(struct arena *arena, const struct runtime *runtime, struct policy *policy,
                                    struct error *err);
