/* The audit log's records. No record holds an environment value, an argument or any output, because those may
 * be secret. */
#pragma once

#include "spec/enforce.h"
#include "spec/policy.h"

enum { EXECUTION_ID_DIGITS = 32 };

struct hashed_file {
    const char *path;
    uint64_t bytes;
    const char *sha256;
};

struct skipped_file {
    const char *path, *reason;
    bool lost; /* the file is also listed in `losses`; not saved */
};

/* The totals for one verdict and reason about one host and port. */
struct network_entry {
    const char *host; /* "*" stands for all the hosts that did not fit in the list */
    uint32_t port;    /* 0 for a DNS query */
    enum network_verdict { NETWORK_ALLOWED, NETWORK_DENIED } verdict;
    const char *reason; /* NULL if the connection was allowed and nothing went wrong */
    const char *key;    /* may be NULL */
    uint64_t count, bytes_sent, bytes_received;
};

/* The `subject` of a lost artifact is this prefix, followed by the artifact's path. */
#define ARTIFACT_SUBJECT "artifact "

/* Something that the workload produced, and that did not arrive whole. */
struct loss {
    const char *subject; /* "stdout", "artifact plot.png" or "connection to example.org:443" */
    const char *reason;
    const char *key; /* the policy key that caused the loss; may be NULL */
};

typedef LIST(struct loss) loss_list;
typedef LIST(struct network_entry) network_list;
typedef LIST(struct hashed_file) hashed_list;
typedef LIST(struct skipped_file) skipped_list;

/* Who asked to run what, and under which rules. It is saved with the container, because the receipt may be
 * written by another process than the one that created the container. */
struct provenance {
    struct audit_settings log;
    const char *execution;
    const char *exec; /* the exec's ID; NULL for the container itself */
    const char *container;
    const char *profile;
    const char *policy_sha256;
    bool enforced;
    enum backend backend;
    const char *runcage_version, *kernel_version;
    const char *principal;   /* may be NULL */
    bool principal_verified; /* the kernel identified the principal; otherwise it is the caller's claim */
    bool lasting;            /* the receipt sums the sandbox's commands and files */
    const char *api_key; /* for a command or a file: the ID of the key that asked; may be NULL; not saved */
    const char *image;   /* may be NULL */
    const char *image_digest; /* set only for an image of runcage's own store */
    struct pod pod;
    const char *backend_version; /* NULL if the back end is runcage's own */
    const char *rootfs;
    const char *program;
    const char *args_sha256;
    const char *code_sha256; /* NULL until init has computed it */
    decision_list decisions;
    hashed_list inputs;
    string_list secrets; /* the names of the granted secrets, without their values */
};

enum ending {
    ENDING_EXITED,
    ENDING_SIGNALED,
    ENDING_KILLED,
    ENDING_WALL_TIME,
    ENDING_CPU_TIME,
    ENDING_MEMORY,
    ENDING_OUTPUT,
    ENDING_SCRATCH,
    ENDING_TIMEOUT, /* of a lasting sandbox or of a command in one, as its caller set it */
    ENDING_FAILED,
    ENDING_LOST,
};

#define TEARDOWN_CLEAN "clean"

/* What a process read from its standard input. */
struct hashed_input {
    uint64_t bytes;
    const char *sha256;
};

/* A file that a client writes to a lasting sandbox, or reads from one. */
struct transfer {
    const char *id;
    enum transfer_direction { TRANSFER_IN, TRANSFER_OUT } direction;
    const char *path; /* as the client gave it; only for its start */

    /* These are for its end, and describe the bytes that passed the warden. */
    bool complete;
    uint64_t bytes;
    const char *sha256; /* NULL if the warden did not live to tell */
};

struct work_totals {
    uint64_t commands;
    struct transfer_totals {
        uint64_t files, bytes;
    } in, out;
};

/* The paths in a project's directory that were changed on the host, and a hash of what they became. */
struct applied_changes {
    uint64_t count;
    const char *sha256;
};

/* How an execution ended. Figures that could not be measured are left unset. */
struct outcome {
    enum ending ending;
    const char *reason;
    const char *key; /* the policy key behind the ending; NULL if there is none */
    struct maybe exit_code;
    string_list caps_hit;
    pair_list enforcement; /* for each limit in force, "kernel" or "watched" */
    struct maybe wall_ms, cpu_ms, peak_memory_bytes, output_bytes;
    const struct hashed_input *input;      /* NULL if stdin was a terminal, or was not relayed */
    const struct work_totals *work;        /* NULL unless the sandbox was a lasting one */
    const struct applied_changes *changes; /* NULL unless there was an apply */
    network_list network;
    hashed_list artifacts;
    skipped_list artifacts_skipped;
    loss_list losses;     /* the receipt's `incomplete` list; any entry makes the exit status non-zero */
    const char *teardown; /* TEARDOWN_CLEAN, or what could not be removed */
};

extern const struct name ending_names[];
extern const struct schema provenance_schema, outcome_schema, network_schema, losses_schema;

/* Formats a loss as "SUBJECT: REASON (KEY)". */
const char *loss_describe(struct arena *arena, const struct loss *loss);

/* The exit status for a caller that waits for the run. It is the workload's, except that 0 becomes 1 if
 * output was lost. */
int outcome_status(const struct outcome *outcome);

/* Fills in what follows from the config and this host, and gives the execution its ID. */
MUST_CHECK bool provenance_begin(struct arena *arena, const struct config *config,
                                 struct provenance *provenance, struct error *err);

/* Fills in only the program's name and the hash of its arguments. */
void provenance_name_command(struct arena *arena, string_list args, struct provenance *provenance);

MUST_CHECK bool audit_refused(const struct provenance *provenance, const struct refusal *refusal,
                              struct error *err);
MUST_CHECK bool audit_start(const struct provenance *provenance, struct error *err);
MUST_CHECK bool audit_end(struct arena *arena, const struct provenance *provenance,
                          const struct outcome *outcome, struct bytes *receipt, struct error *err);

/* An exec's records omit whatever equals the container's own provenance, `container`. */
MUST_CHECK bool audit_exec(const struct provenance *provenance, const struct provenance *container,
                           struct error *err);
MUST_CHECK bool audit_exec_end(const struct provenance *provenance, const struct outcome *outcome,
                               struct error *err);
MUST_CHECK bool audit_file(const struct provenance *provenance, const struct transfer *transfer,
                           struct error *err);
MUST_CHECK bool audit_file_end(const struct provenance *provenance, const struct transfer *transfer,
                               struct error *err);

/* `provenance` is that of the context's exec, with the hash of the cell's code. */
MUST_CHECK bool audit_cell_start(const struct provenance *provenance, struct error *err);
MUST_CHECK bool audit_apply(const struct provenance *provenance, const char *directory,
                            const struct applied_changes *changes, struct error *err);
MUST_CHECK bool audit_update(const struct provenance *provenance, const struct resources *resources,
                             struct error *err);
MUST_CHECK bool audit_network(const struct provenance *provenance, const struct network_entry *destination,
                              struct error *err);
MUST_CHECK bool audit_incomplete(const struct provenance *provenance, loss_list losses, struct error *err);
MUST_CHECK bool audit_teardown(const struct provenance *provenance, const char *left, struct error *err);
