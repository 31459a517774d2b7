/* What a client and the warden of a lasting sandbox say to each other. The client is a `runcage sandbox` verb
 * or the api program, and the warden trusts neither's bytes.
 *
 * A connection is a SOCK_SEQPACKET socket that carries one request. So the socket's own buffer is the flow
 * control, and a client that does not read holds up nothing but its own command.
 *
 *     client: [SESSION_CALLER] SESSION_REQUEST [SESSION_INPUT...] [SESSION_INPUT_END]
 *     warden: [SESSION_STARTED] [SESSION_STDOUT | SESSION_STDERR]... SESSION_END
 *
 * A connection that ends without SESSION_END has failed, whatever came before. */
#pragma once

#include "spec/profile.h"

/* A message is one byte with its kind, followed by its payload. */
enum session_kind {
    /* To the warden. */
    SESSION_CALLER,    /* a struct session_caller, which the launcher sends before it hands the socket on */
    SESSION_REQUEST,   /* no payload, but a sealed file in memory from session_request_pack */
    SESSION_INPUT,     /* bytes for the process's standard input or terminal */
    SESSION_INPUT_END, /* closes the process's standard input */

    /* From the warden. */
    SESSION_STARTED, /* a struct session_started */

    /* Also a terminal's output, and the JSON that answers a question. Only a connect with `half-close` sends
     * an empty one, which says that the server has shut its sending side. */
    SESSION_STDOUT,

    SESSION_STDERR,
    SESSION_END, /* a struct session_end */
};

enum { MAX_SESSION_PAYLOAD = 65536, MAX_SESSION_REQUEST_BYTES = 4 << 20, KEY_ID_BYTES = 32 };

/* Only the warden's own user can connect, so a connection without a caller is the operator's. */
struct session_caller {
    enum session_rights {
        RIGHTS_PORT,     /* OPERATION_CONNECT to `port`, and nothing else */
        RIGHTS_DOWNLOAD, /* OPERATION_READ, for a signed link */
        RIGHTS_UPLOAD,   /* OPERATION_WRITE, for a signed link */
        RIGHTS_WORK,     /* commands, operations, ASK_DIFF and ASK_HEALTH, for the sandbox's token */
        RIGHTS_OWNER,    /* all but forwards, ASK_APPLY and ASK_REVOKE, for an API key */
        RIGHTS_OPERATOR,
    } rights;
    uint32_t port;
    char key[KEY_ID_BYTES]; /* the ID of the API key behind the connection; empty for none */
};

enum session_ask {
    /* These three answer with SESSION_STARTED and the process's output, and their end is the process's. */
    ASK_RUN,
    ASK_OPERATE, /* `args` is an operation from operation.h. */
    ASK_ATTACH,  /* to `pid`. What the process wrote while nobody was attached comes first. */

    /* These act on the process `pid`. */
    ASK_TAKE_OUTPUT, /* answers at once with what it wrote while nobody was attached, and with its end if any
                      */
    ASK_WRITE,       /* takes input until SESSION_INPUT_END, or until the client shuts its sending side */
    ASK_SIGNAL,      /* `number` is the signal */
    ASK_RESIZE,

    /* These answer with JSON. */
    ASK_COMMANDS, /* a list of struct command_summary */
    ASK_METRICS,  /* a list of struct metrics_sample, the oldest first; the last is of this moment */

    /* These answer with the struct session_record as it is afterwards, in JSON. */
    ASK_SHOW,
    ASK_PAUSE,
    ASK_RESUME,       /* and lives for at least `timeout_ms` from now, unless that is 0 */
    ASK_SET_TIMEOUT,  /* to `timeout_ms` from now */
    ASK_FORWARD,      /* from the host's loopback port `host_port`, or from any if 0, to the port `number` */
    ASK_STOP_FORWARD, /* from `host_port` */

    /* These are about the project, and work on a paused sandbox too. SESSION_STDERR brings a line for each
     * thing that was left out, and `exit_code` is CHANGES_INCOMPLETE if one of them matters. */
    ASK_DIFF,  /* `number` is a set of enum diff_part, and SESSION_STDOUT brings those parts in that order */
    ASK_APPLY, /* all but the paths in `args`; SESSION_STDOUT brings a line that sums it */

    /* These are for the code interpreter. `tag` is a context's ID. */
    ASK_CONTEXT_START, /* for the language `args[0]`, with `user` and `cwd`; an existing one only if it has
                          died */
    ASK_CONTEXT_RESTART,
    ASK_CONTEXT_REMOVE,
    ASK_CONTEXTS, /* answers with each one's ID, language and directory, from strings_pack */

    /* Runs the code `args[0]` with `env`, as the cell `number`. SESSION_STARTED says that it is queued, and
     * from its turn on the context's output follows, which cell.h describes. SESSION_INPUT_END interrupts it.
     * The turn lasts until the client closes, or shuts its sending side to be told what was denied. Any other
     * end is the context's. */
    ASK_CELL,

    /* Keeps the sandbox's files as the snapshot `tag`, or under a new name if that is NULL. `number` is 0,
     * SNAPSHOT_REPLACE or SNAPSHOT_SALVAGE. It answers with a struct snapshot_summary in JSON, once the
     * snapshot is on disk. */
    ASK_SNAPSHOT,
    ASK_PARK,      /* keeps the files for a later resumption, and then acts like ASK_DESTROY */
    ASK_RECIPE,    /* answers with a struct sandbox_recipe, in JSON; only for the operator, like the next */
    ASK_HAND_OVER, /* acts like ASK_DESTROY, for a rewind; see session/succession.h */

    ASK_HEALTH,  /* succeeds if the sandbox runs, and wakes one that resumes on traffic */
    ASK_DESTROY, /* answers with the receipt, once the sandbox is gone */
    ASK_REVOKE,  /* closes the connections of the API key `tag`, and refuses its later ones */
    ASK_OWN,     /* has the sandbox destroyed when this connection closes; only for the operator */
    SESSION_ASKS,
};

enum diff_part {
    DIFF_FILES = 1 << 0, /* a line for each file */
    DIFF_SUM = 1 << 1,   /* one line: "2 files changed, 3 insertions(+), 1 deletion(-)", or "no changes" */
    DIFF_PATCH = 1 << 2, /* the sandbox's own bytes, which need not be UTF-8 */
};

enum { CHANGES_INCOMPLETE = 3 };

struct session_request {
    enum session_ask ask;
    uint32_t pid; /* 0 means the process that has `tag` */
    const char *tag;
    uint32_t number, host_port;
    bool to_group;       /* ASK_SIGNAL reaches the process's whole group */
    uint64_t timeout_ms; /* for a process: when its whole process group is killed; 0 for never */

    /* The rest describes a process. */
    string_list args, env; /* these two need not be UTF-8 */
    const char *user;      /* a name or a number, perhaps with ":GROUP"; NULL for root */
    const char *cwd;       /* a relative path, "~" and NULL start at the user's home */
    bool has_stdin;        /* otherwise its standard input is at its end from the start */
    bool terminal;
    uint32_t rows, columns;

    /* With `detached`, the process lives on when this connection closes, and is otherwise killed with its
     * group. With `unattached` too, the request ends at SESSION_STARTED, and all output waits for ASK_ATTACH.
     */
    bool detached, unattached;

    /* A command's end waits until its children have closed stdout and stderr too, unless a signal killed it.
     * With this, it waits only for a moment. What they write later is read and discarded. */
    bool leaves_background;
};

struct session_started {
    uint32_t pid; /* as the sandbox knows it */
    uint32_t has_terminal;
};

/* How a request ended. It holds no pointers, so it is sent as it is. */
struct session_end {
    enum session_status {
        SESSION_DONE,         /* for a command, that it ran: the members below say how it ended */
        SESSION_INVALID,      /* the request makes no sense, or its working directory is missing */
        SESSION_FORBIDDEN,    /* by the caller's rights, or by the policy key in `key` */
        SESSION_NO_PROCESS,   /* there is no such pid or tag */
        SESSION_NO_USER,      /* the sandbox has no such user */
        SESSION_NO_PROGRAM,   /* `error.code` says whether it is missing or cannot be executed */
        SESSION_OPERATION,    /* an operation failed, and `error.code` is its errno */
        SESSION_OVER_LIMIT,   /* the limit in `key` leaves no room for it */
        SESSION_PAUSED,       /* the sandbox is paused; for ASK_PAUSE, that it was so already */
        SESSION_SANDBOX_GONE, /* the sandbox has ended, and the message says why */
        SESSION_FAILED,       /* a fault of runcage or the host */
    } status;
    int32_t exit_code, signal; /* `signal` is 0 unless one killed the command */
    bool timed_out;            /* the command was killed at its own `timeout_ms` */
    bool left_background;      /* a process still holds stdout or stderr, and what it writes is discarded */
    bool was_paused;           /* ASK_RESUME had something to resume */
    uint64_t dropped_bytes;    /* output that nobody was attached for, and that found no room to wait in */
    char ending[16];           /* for a command: its ending, as the audit log names it */
    char key[48];              /* the policy key behind the ending or the refusal; empty for none */

    /* Why the request failed or, for a command, why runcage ended it. Empty if there is nothing to say. */
    struct error error;
    char denied[512]; /* "example.org:443, ...": what the gateway denied while the command ran */
};

struct command_summary {
    uint32_t pid;
    string_list args, env; /* as the request gave them */
    const char *cwd, *tag;
};

struct metrics_sample {
    uint64_t time_ms; /* since 1970 */
    uint32_t cpus;
    uint32_t cpu_permille; /* of all `cpus`, since the sample before */
    uint64_t memory_used, memory_cache, memory_total, disk_used, disk_total;
};

typedef LIST(struct command_summary) command_list;
typedef LIST(struct metrics_sample) metrics_list;

extern const struct schema command_list_schema, metrics_list_schema;

struct bytes session_request_pack(struct arena *arena, const struct session_request *request);
MUST_CHECK bool session_request_unpack(struct arena *arena, struct bytes packed,
                                       struct session_request *request, struct error *err);

/* The client's side. All of these block. */

/* It is large, so it belongs in an arena or in a frame that is not deep. */
struct session_message {
    enum session_kind kind;
    struct bytes payload; /* points into `room` */
    uint32_t pid;         /* of SESSION_STARTED, as is `terminal` */
    bool terminal;
    struct session_end end;
    char room[1 + MAX_SESSION_PAYLOAD + 1];
};

/* Sets errno on failure. A payload that is too long for one message is sent in several. */
MUST_CHECK bool session_send(int connection, enum session_kind kind, const void *payload, size_t length);
MUST_CHECK bool session_ask(int connection, const struct session_request *request, struct error *err);

/* A connection that has broken yields a SESSION_END with the status SESSION_SANDBOX_GONE. */
void session_receive(int connection, struct session_message *message);

/* Asks, and waits for the end. `answer` gets all that came as SESSION_STDOUT, and may be NULL. Returns
 * whether the status is SESSION_DONE. */
MUST_CHECK bool session_call(struct arena *arena, int connection, const struct session_request *request,
                             struct bytes *answer, struct session_end *end);
