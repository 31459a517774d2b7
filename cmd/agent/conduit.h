/* A pipe of the sandbox's own kernel, from which the agent copies a process's output to the host's pipe.
 * gVisor ends a blocking write to a host's pipe as soon as that is full, and a program that does not expect a
 * short write, such as unbuffered Python, then loses the rest without a word. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <poll.h>

struct process;

struct conduit {
    int from, to;                /* both are -1 once it has ended */
    const struct process *owner; /* NULL once only what the process left behind can write */
    bool is_marked;              /* the owner is dead, and `owed` counts what is left of its output */
    size_t owed;
    size_t start, end;
    char *bytes;
};

typedef LIST(struct conduit) conduit_list;

/* Takes over the host's pipe in `output`, and puts a new pipe's writing end there. Any other kind of file is
 * left as it is. */
MUST_CHECK bool conduits_add(struct arena *arena, conduit_list *conduits, const struct process *owner,
                             int *output, struct error *err);

enum { CONDUIT_EVENTS = 2 };

void conduit_interests(const struct conduit *conduit, struct pollfd interests[CONDUIT_EVENTS]);
void conduit_serve(struct conduit *conduit, const struct pollfd events[CONDUIT_EVENTS]);

/* For a dead process: says whether the host has all that was written before the first such call. */
bool conduits_drain(conduit_list conduits, const struct process *owner);

/* A conduit outlives its process, as a pipe does, until the last writer or the host has closed it. */
void conduits_disown(conduit_list conduits, const struct process *owner);
void conduits_forget_ended(conduit_list *conduits);
