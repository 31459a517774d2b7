/* The steps that gather facts about the host. */
#pragma once

#include "libcontainer-c/admission/admission.h"
#include "libcontainer-c/linux/mount_table.h"

MUST_CHECK bool gather_files(struct admission *admission, struct error *err);

/* Turns podman's image mounts into equivalent read-only binds, so that they are judged like any other
 * bind. */
void bind_image_mounts(struct admission *admission);
void gather_volumes(struct admission *admission, mount_table table);
void gather_layer(struct admission *admission, mount_table table);
void gather_namespaces(struct admission *admission);

/* Records a gap. `err` holds why something could not be examined, and `fact` says what is therefore
 * unknown. */
void note_unexamined(struct admission *admission, const int *handle, const char *fact,
                     const struct error *err);

/* Fails if a sandbox is to be created and its plan depends on something that could not be examined. */
MUST_CHECK bool check_no_gaps(const struct admission *admission, struct error *err);
