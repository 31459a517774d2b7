/* A verb parses its flags, calls the library, and prints. */
#pragma once

#include "cmd/runcage/flags.h"
#include "libcontainer-c/oci/oci.h"
#include "libcontainer-c/session/service_settings.h"

struct call {
    struct arena *arena;
    struct runtime runtime;
    struct log_settings log;
    const void *flags; /* the parsed values of the verb's own flags */
    string_list operands;
    int exit_status; /* runcage's exit status if the verb succeeds */
    int failure_status;
    enum interrupt interrupt;
};

#define ANY_NUMBER SIZE_MAX

struct verb {
    const char *name; /* with its group's name in front, if it is in one: "sandbox exec" */
    const char *operands;
    const char *summary;
    size_t least_operands, max_operands;
    const struct flag *flags;                              /* may be NULL */
    const struct flag *(*list_flags)(struct arena *arena); /* for flags that follow from another table */
    size_t flags_size;
    enum flag_order flag_order;
    int failure_status; /* 0 means 1 */

    /* For a group, which has nothing else but a name and a summary: its verbs, followed by NULL. */
    const struct verb *const *verbs;

    /* Global flags may follow the verb too; runc's verbs take only what they do in runc. */
    bool takes_global_flags;

    bool takes_anything; /* the words after the verb are not parsed at all */

    /* The verb runs a process in a container, so the runtime's binary must be put out of reach first. */
    bool enters_container;

    bool (*run)(struct call *call, struct error *err);
};

/* For a verb whose only operand is a container's ID. */
#define TAKES_ID .operands = "ID", .least_operands = 1, .max_operands = 1

extern const struct verb verb_audit, verb_check, verb_checkpoint, verb_create, verb_delete, verb_events,
    verb_exec, verb_explain, verb_features, verb_gc, verb_image, verb_key, verb_kill, verb_mcp, verb_once,
    verb_serve, verb_list, verb_pause, verb_policy, verb_ps, verb_restore, verb_resume, verb_run,
    verb_sandbox, verb_spec, verb_start, verb_state, verb_update;
