/* All that the agent is told about a process that it is to start. */
#pragma once

#include "spec/plan.h"
#include "spec/state.h"

/* For an agent that builds the sandbox itself, with the native back end. */
struct sandbox_spec {
    struct config config;   /* the source of each bind is its own destination in the agent's tree */
    bool networked;         /* a microVM has a network device */
    bool kills_one_process; /* running out of memory kills one process, and not the whole sandbox */
};

struct process_spec {
    struct config config; /* only its process, domain name, startContainer hooks and masks */
    struct state state;
    bool first;      /* the process is the container's init or its only command, and not an exec */
    bool has_reaper; /* a reaper is pid 1, with this first process as its child */
    bool lasting;    /* this first process has no program, and is the reaper itself */
    bool one_output; /* stdout and stderr are one pipe, which keeps their order */
    struct share share;
    struct bytes own_filters[OWN_FILTERS], bundle_filter; /* compiled; empty for none */
    const struct sandbox_spec *sandbox;                   /* may be NULL */
};

struct bytes process_spec_pack(struct arena *arena, const struct process_spec *spec);
MUST_CHECK bool process_spec_unpack(struct arena *arena, struct bytes packed, struct process_spec *spec,
                                    struct error *err);

/* A command or an operation, as far as it differs from the process spec that came with FRAME_TEMPLATE. */
struct run_request {
    string_list args; /* for an operation, its words from operation.h */
    string_list env;  /* these override the template's variables, and HOME, USER and LOGNAME */
    const char *user; /* a name or a number, perhaps with ":GROUP"; NULL for root */
    const char *cwd;  /* a relative path, "~" and NULL start at the user's home */
    bool is_operation;
    bool is_context; /* `args` names only a language's program, as in cell.h */
    bool terminal;
    uint32_t rows, columns;
    struct maybe max_file_bytes; /* lowers the soft RLIMIT_FSIZE */
};

struct bytes run_request_pack(struct arena *arena, const struct run_request *request);
MUST_CHECK bool run_request_unpack(struct arena *arena, struct bytes packed, struct run_request *request,
                                   struct error *err);
