/* From a bundle's path to a verdict: read the policy and the config, gather the facts, and enforce.
 * `create` and `explain` both come this way, so that they cannot disagree. */
#pragma once

#include "libcontainer-c/backend/backend.h"
#include "libcontainer-c/state/runtime.h"
#include "spec/enforce.h"

enum purpose {
    TO_CREATE,  /* whatever cannot be examined is an error */
    TO_EXPLAIN, /* it is noted in the facts instead */
};

/* Something that could not be examined. */
struct gap {
    const int *handle; /* the one that is missing for it, if any */
    const char *cause;
};

struct admission {
    struct arena *arena;
    enum purpose purpose;
    const char *root; /* the state store's */
    struct policy policy;
    const struct profile *profile;
    const char *bundle; /* absolute */
    const char *config_path;
    const char *rootfs; /* its real path */
    bool systemd_cgroup;
    bool no_network;           /* whatever the profile allows */
    string_list ignored_flags; /* of runsc's, from the command line */
    struct config config;
    struct facts facts;
    struct handles handles;
    LIST(struct gap) gaps;
    int namespaces_lock;
    int base_lock; /* keeps the host base in being, so it is closed only when the execution is over */
    string_list
        supervisors_members; /* the containers through which the joined network's supervisor can be reached */
    struct verdict verdict;
    const char *backend_version; /* NULL for the native one */
};

#define OWNED_ADMISSION CLEANUP(admission_close) struct admission

struct admission admission_begin(struct arena *arena, enum purpose purpose);

MUST_CHECK bool admission_choose_profile(struct admission *admission, const struct runtime *runtime,
                                         struct error *err);

/* `bundle` is a directory or, to explain, may be the config file itself. */
MUST_CHECK bool admission_read_bundle(struct admission *admission, const char *bundle, struct error *err);

/* On a refusal, `verdict.refusal` is set as well as `err`. */
MUST_CHECK bool admission_judge(struct admission *admission, struct request request, struct error *err);

/* Closes the handles and releases the lock. */
void admission_close(struct admission *admission);

/* The facts about the calling process, which `exec` needs as well. */
MUST_CHECK bool gather_caller(struct facts *facts, struct error *err);
