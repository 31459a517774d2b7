/* The life of a warden that the launcher has forked, and what the two say to each other. The launcher sends
 * a `struct caller` with the task's file. When it shuts the channel, or dies, the warden kills whatever runs
 * and cleans up. */
#pragma once

#include "cmd/launcher/launcher.h"

struct warden_message {
    enum {
        SANDBOX_READY,
        SANDBOX_UNUSABLE, /* the sandbox cannot be used, and nothing has run in it */
        SANDBOX_OUTDATED, /* like SANDBOX_UNUSABLE, and the other pooled sandboxes are out of date too */
        TASK_STREAM,      /* under `mcp`: with the file of the output that `outcome.kind` names */
        TASK_FINISHED,    /* with the report's file, if there is one */
    } kind;
    struct task_outcome outcome; /* its error is also the reason why a sandbox cannot be used */
};

/* For any child of the launcher. Closes all of the launcher's descriptors but these two, which may be -1. */
MUST_CHECK bool leave_launcher(int channel, int file, struct error *err);

/* The policy in force, with the profile of this name or, for NULL, the service's own. */
MUST_CHECK bool rules_for_profile(struct arena *arena, const struct launcher *launcher, const char *name,
                                  struct admission *rules, struct error *err);

/* The main functions of a warden and of a sweeper. Call each in a child that has just been forked. */
_Noreturn void warden_main(const struct launcher *launcher, const struct pool *pool, int channel);
_Noreturn void sweeper_main(const struct launcher *launcher);
