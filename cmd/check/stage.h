/* The stand-in for a host: network and mount namespaces with no way out, and a directory in /run.
 *
 * The containers' state is in the directory itself, where it outlasts a SIGKILL, so that their cgroups can
 * still be found. All else is on a tmpfs that only these namespaces see. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct stage {
    const char *directory; /* NULL until it has been made */
    const char *state;
    const char *files; /* the tmpfs */
};

/* Moves the calling process there, for good. */
MUST_CHECK bool stage_enter(struct arena *arena, struct stage *stage, struct error *err);

/* Deletes its containers, and then the directory. */
MUST_CHECK bool stage_clear(const struct stage *stage, struct error *err);

/* Does that for every check whose process is dead. */
MUST_CHECK bool stages_sweep(struct error *err);
