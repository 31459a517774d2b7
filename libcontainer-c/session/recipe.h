/* A recipe is all that makes a lasting sandbox, apart from its files. A fork, a rewind and the resumption of
 * a parked sandbox each start a sandbox from a recipe and a snapshot. It has the values of the sandbox's
 * variables, so only root gets to see one. */
#pragma once

#include "libcontainer-c/admission/once.h"
#include "libcontainer-c/protocol/session_record.h"

enum { RECIPE_VERSION = 1 };

struct sandbox_recipe {
    uint32_t version;
    const char *policy; /* the file that the creator named, or NULL */
    bool systemd_cgroup;
    struct once_options once; /* with absolute paths, and without a base or a project */
    string_list allow_out, deny_out;

    /* These two are of the moment at which the recipe was asked for. */
    struct session_record record;
    uint64_t left_ms; /* of its timeout */
};

extern const struct schema sandbox_recipe_schema;

/* Fails if the recipe has text that JSON cannot carry. */
MUST_CHECK bool sandbox_recipe_format(struct arena *arena, const struct sandbox_recipe *recipe,
                                      struct bytes *text, struct error *err);
MUST_CHECK bool sandbox_recipe_parse(struct arena *arena, struct bytes text, struct sandbox_recipe *recipe,
                                     struct error *err);
