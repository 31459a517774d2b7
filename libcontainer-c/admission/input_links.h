/* Symlinks and git's pointer files name places on the host. These may or may not be in the copy. */
#pragma once

#include "libcontainer-c/admission/inputs.h"

/* `origins` has each input's name and its real path. A link to something that was copied is made to lead to
 * the copy, and whatever leads elsewhere gets a decision. */
MUST_CHECK bool input_links_settle(struct arena *arena, pair_list origins, struct inputs *inputs,
                                   struct error *err);
