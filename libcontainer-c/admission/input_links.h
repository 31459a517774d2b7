/* Symlinks and git's ".git" pointer files name places on the host, which may or may not be among the copied
 * inputs. */
#pragma once

#include "libcontainer-c/admission/inputs.h"

/* `origins` has each input's name and real path. A link to something that was copied is made to lead to the
 * copy. A link that leads elsewhere is kept, and a decision tells the user so. */
MUST_CHECK bool input_links_settle(struct arena *arena, pair_list origins, struct inputs *inputs,
                                   struct error *err);
