/* Admission leads from a bundle's path to a verdict: it reads the policy and the config, gathers the facts
 * about the host, and enforces the profile. `create` and `explain` both use it, so that they cannot
 * disagree. */
#pragma once

#include "libcontainer-c/backend/backend.h"
#include "libcontainer-c/state/runtime.h"
#include "libcontainer-c/storage/image_store.h"
#include "spec/enforce.h"

enum purpose {
    TO_CREATE,  /* whatever cannot be examined is an error */
    TO_EXPLAIN, /* whatever cannot be examined is noted in the facts */
};

/* Something that could not be examined. */
struct gap {
    const int *handle; /* the descriptor that could not be opened, if any */
    const char *cause;
};

struct admission {
    struct arena *arena;
    enum purpose purpose;
    const char *root; /* the root directory of the state store */
    struct policy policy;
    const struct profile *profile;
    const char *bundle; /* absolute */
    const char *config_path;
    const char *rootfs; /* the real path of the root file system */
    bool systemd_cgroup;
    bool no_network;           /* runsc's --network=none: overrides the profile */
    string_list ignored_flags; /* runsc's flags that were on the command line and have no effect */
    struct config config;
    struct facts facts;
    struct handles handles;
    LIST(struct gap) gaps;
    int namespaces_lock;
    int base_lock; /* keeps the host base from being removed; close it only when the sandbox has ended */

    /* The image that the sandbox runs on; its name is NULL if there is none. The store holds its layers, and
     * is closed together with `base_lock`. The view shows its files, and is -1 without an image. */
    struct image image;
    struct image_store images;
    int image_view;

    string_list supervisors_members; /* the containers by which to reach a joined network's supervisor */
    struct verdict verdict;
    const char *backend_version; /* the back end's version; NULL for the native back end */
};

#define OWNED_ADMISSION CLEANUP(admission_close) struct admission

struct admission admission_begin(struct arena *arena, enum purpose purpose);

MUST_CHECK bool admission_choose_profile(struct admission *admission, const struct runtime *runtime,
                                         struct error *err);

/* Gives the admission its own copy of its profile, which the caller may then change. */
struct profile *admission_edit_profile(struct admission *admission);

/* `bundle` is a directory. For `explain` it may also be the config file itself. */
MUST_CHECK bool admission_read_bundle(struct admission *admission, const char *bundle, struct error *err);

/* On a refusal, `verdict.refusal` is set as well as `err`. */
MUST_CHECK bool admission_judge(struct admission *admission, struct request request, struct error *err);

/* Closes the handles and releases the lock. */
void admission_close(struct admission *admission);

/* The facts about the calling process, which `exec` needs as well. */
MUST_CHECK bool gather_caller(struct facts *facts, struct error *err);
