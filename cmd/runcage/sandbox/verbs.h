/* The verbs of `runcage sandbox`. */
#pragma once

#include "cmd/runcage/verb.h"

extern const struct verb verb_sandbox_apply, verb_sandbox_attach, verb_sandbox_diff, verb_sandbox_cp,
    verb_sandbox_create, verb_sandbox_destroy, verb_sandbox_exec, verb_sandbox_forward, verb_sandbox_list,
    verb_sandbox_pause, verb_sandbox_resume, verb_sandbox_show, verb_sandbox_signal, verb_sandbox_snapshot,
    verb_sandbox_rewind, verb_sandbox_fork, verb_sandbox_timeout;
