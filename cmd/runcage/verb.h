/* A verb parses its flags, calls the library, and prints. */
#pragma once

#include "cmd/runcage/flags.h"
#include "libcontainer-c/container.h"

struct call {
    struct arena *arena;
    struct runtime runtime;
    const void *flags; /* the verb's own, parsed */
    string_list operands;
    int exit_status; /* on success */
};

struct verb {
    const char *name;
    const char *operands;
    const char *summary;
    size_t least_operands, most_operands;
    const struct flag *flags; /* may be NULL */
    size_t flags_size;
    bool enters_container; /* so the runtime's binary must be put out of reach first */
    bool (*run)(struct call *call, struct error *err);
};

extern const struct verb verb_create, verb_delete, verb_explain, verb_kill, verb_list, verb_run, verb_spec,
    verb_start, verb_state;
