/* The stage is a simulated host for the probe to attack: network and mount namespaces with no way out, and a
 * directory in /run.
 *
 * The containers' state is in that directory itself, where it survives a SIGKILL of the check, so that their
 * cgroups can still be found and removed. Everything else is on a tmpfs that only the stage's mount namespace
 * sees. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct stage {
    const char *directory; /* the stage's directory in /run; NULL until it has been made */
    const char *state;
    const char *files; /* the path of the tmpfs that holds everything but the state */
};

/* Creates a stage, and moves the calling process into it permanently. */
MUST_CHECK bool stage_enter(struct arena *arena, struct stage *stage, struct error *err);

/* Deletes the stage's containers, and then its directory. */
MUST_CHECK bool stage_clear(const struct stage *stage, struct error *err);

/* Clears the stage of every check whose process is dead. */
MUST_CHECK bool stages_sweep(struct error *err);
