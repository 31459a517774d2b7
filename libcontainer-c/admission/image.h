/* A stored image or snapshot as the base of `once` or of a lasting sandbox. */
#pragma once

#include "libcontainer-c/admission/admission.h"

/* Finds the image, holds its layers and sets the config's root to what lies beneath them. `tenant` is NULL
 * for the operator. */
MUST_CHECK bool image_base_prepare(struct admission *admission, const char *tenant, const char *name,
                                   struct error *err);

/* Makes the image's USER the config's. A lasting sandbox has no need of it: each command names its user. */
MUST_CHECK bool image_base_choose_user(struct admission *admission, struct error *err);

/* The image's WORKDIR, or NULL if it names none but the root. */
const char *image_base_workdir(struct arena *arena, const struct image *image);

/* Adds the layers and the image's ENV to an admitted plan. */
void image_base_populate(struct admission *admission);

/* Returns a read-only view of one of the operator's images, or -1. It lacks what the host base would add. */
int image_base_open(struct arena *arena, const char *name, struct image *image, struct error *err);

bool image_base_is_stored(const char *name);

/* Pulls a reference with the operator's credentials, unless the store has an image of that name. */
MUST_CHECK bool image_base_obtain(const char *name, struct error *err);
