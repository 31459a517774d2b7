/* `once`: a config made from a command line, in place of a bundle's. */
#pragma once

#include "libcontainer-c/admission/admission.h"
#include "libcontainer-c/admission/grants.h"
#include "libcontainer-c/admission/inputs.h"
#include "libcontainer-c/admission/project.h"

/* The profile of a lasting sandbox whose creator names none. */
#define LASTING_PROFILE "agent"

struct once_options {
    string_list args;
    string_list inputs, mounts, env, limits, allow;
    const char *rootfs, *artifacts, *principal; /* each may be NULL */

    /* A stored image or snapshot in place of `rootfs`, or NULL. It is looked for among the images of
     * `image_tenant`, and then among the operator's. */
    const char *image, *image_tenant;

    bool no_sudo;          /* switches the profile's `sudo` off */
    const char *workspace; /* the project's directory; may be NULL */
    bool terminal;
    bool lasting; /* there are no arguments, and the sandbox waits for commands */
    bool pooled;  /* the arguments are a placeholder, and the artifacts stay in memory */
    bool remarks; /* end by saying on stderr which artifacts were skipped and what the network denied */
};

/* Checks the values of --env. */
MUST_CHECK bool once_check_variables(string_list env, struct error *err);

/* Call this before admission_judge. It makes the config, and changes the profile as the flags say. */
MUST_CHECK bool once_compose(struct admission *admission, const struct once_options *once,
                             struct inputs *inputs, struct error *err);

/* Call this after admission_judge. It adds what the operator gives the sandbox, which is not judged. */
MUST_CHECK bool once_populate(struct admission *admission, const char *id, const struct once_options *once,
                              const struct inputs *inputs, struct error *err);
