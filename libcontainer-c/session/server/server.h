/* The part of a warden that serves protocol/session.h.
 *
 * It has one epoll descriptor, which the warden's own loop watches, so the clock and the caps work as for any
 * sandbox. It handles one event at a time and never blocks. A handler only changes state. After each event,
 * server.c frees what is finished and works out anew what to wait for. */
#pragma once

#include "libcontainer-c/backend/agent_link.h"
#include "libcontainer-c/protocol/session_record.h"
#include "libcontainer-c/protocol/snapshot.h"
#include "libcontainer-c/sandbox/sandbox.h"
#include "libcontainer-c/session/recipe.h"
#include "libcontainer-c/session/server/queue.h"
#include "libcontainer-c/session/server/source.h"

#include <sys/queue.h>

/* The bounds on what clients and the sandbox can make a warden hold. */
enum {
    MAX_COMMANDS = 512,
    MAX_CLIENTS = 1024,
    MAX_FORWARDS = 64,
    MAX_BACKLOG_BYTES = 1 << 20, /* for each command */
    MAX_OUTBOX_BYTES = 4 << 20,  /* for each client: a backlog, and what two pipes can hold */
    MAX_HELD_BYTES = 64 << 20,   /* requests, backlogs and outboxes together */
};

struct snapshot_order {
    char name[MAX_SNAPSHOT_NAME + 1];
    bool replaces, parks;
    bool salvages; /* what holds a granted secret is left out, and does not fail the snapshot */
    bool is_under_way;
};

struct client {
    TAILQ_ENTRY(client) of_server, of_command;
    struct source socket;
    struct session_caller caller;
    enum {
        CLIENT_NEW,
        CLIENT_INTRODUCED, /* SESSION_CALLER has come */
        CLIENT_WORKING,    /* it belongs to `command`, or has written to one that has since ended */
        CLIENT_DESTROYING, /* it waits for the receipt */
        CLIENT_ANSWERED,   /* it is closed once its outbox is empty */
        CLIENT_GONE,
    } phase;
    struct queue outbox;
    struct snapshot_order *snapshot; /* the one that it waits for, in place of a command; may be NULL */
    struct command *command;
    bool has_cell; /* it has asked for one */
    uint32_t cell_id;
    struct queue cell; /* the bytes that follow its order, in one chunk, until its turn comes */
    bool is_forwarded; /* a TCP connection, which carries bare bytes in place of messages */
    bool hears_output, sends_input;
    bool owns_command; /* the command is killed if this client goes */
    bool owns_sandbox; /* and here the whole sandbox is */
};

TAILQ_HEAD(client_list, client);

struct output {
    struct source pipe;
    struct redactor redactor;
};

/* What it takes to start a context of the code interpreter again. */
struct context {
    const char *id; /* NULL once it has been removed or replaced */
    const struct language *language;
    const char *user, *cwd;
    bool owes_abandon; /* the relay has been given a cell, and not yet been told that its client has left */
};

/* A process that a client has asked for: a program, or an operation of the agent's. */
struct command {
    TAILQ_ENTRY(command) of_server;
    struct client_list clients;
    enum command_kind { COMMAND_PROGRAM, COMMAND_UPLOAD, COMMAND_DOWNLOAD, COMMAND_PORT, COMMAND_OTHER } kind;
    enum {
        COMMAND_STARTING,
        COMMAND_RUNNING,
        COMMAND_EXITED, /* its end waits for its output to close */
        COMMAND_ENDED,  /* it is kept for ASK_ATTACH, and while a background process holds its output */
    } phase;
    uint32_t number; /* on the link to the agent */
    struct session_started started;
    char *tag;
    struct context *context; /* NULL unless it is a context of the code interpreter */
    struct arena context_arena;
    enum awaited awaited;

    /* The arena is freed at the end, and with it all that these three point to. */
    struct arena arena;
    struct session_request request;
    struct provenance provenance;
    size_t request_bytes;

    struct source input;
    struct queue typed; /* input that the pipe had no room for */
    struct output outputs[2];
    struct queue backlog;
    bool backlog_is_cut;
    struct hasher content; /* of a program's input, or of the file that is transferred */
    uint64_t content_bytes, output_bytes;
    uint64_t output_of_earlier_cells; /* in a context, the output cap counts for each cell */
    bool is_recorded;                 /* the audit log has its start, and is owed its end */
    bool was_heard;                   /* a client has been told of its end */

    /* These are on the clock of lifetime_clock. */
    int64_t started_ms, timeout_ms, kill_due_ms, grace_due_ms, rest_until_ms, show_held_ms;
    int64_t ended_ms;

    /* What its ending is made from. */
    uint64_t signals_sent;
    uint64_t oom_kills_before, refused_forks_before;
    uint32_t overruns_before;
    unsigned caps_hit;
    enum limit stopped_by;
    struct stated_ending stated;
    struct session_end end;
};

struct forward {
    TAILQ_ENTRY(forward) of_server;
    struct source listener;
    struct port_forward ports;
};

struct lifetime {
    int64_t deadline_ms; /* on the monotonic clock; NEVER if the wall time comes first, and while paused */
    int64_t paused_ms;   /* when the present pause or hold began */
    unsigned holds;      /* see lifetime_hold */
    int64_t paused_total_ms;
    uint64_t left_ms;    /* while paused: what was left of the timeout */
    uint64_t timeout_ms; /* as it was last set */
};

enum { MAX_SAMPLES = 240 };

struct metrics {
    struct metrics_sample *samples; /* a ring of MAX_SAMPLES */
    size_t taken;
    int64_t sampled_ms;
    uint64_t cpu_ns; /* at `sampled_ms` */
};

/* What has been done about a full disk, by way of OPERATION_RESTRAIN. */
struct restraint {
    uint32_t command;     /* the number of the operation that is under way; 0 for none */
    bool must_let_go;     /* processes may be restrained */
    uint32_t overruns;    /* how many of the disk watcher's it has been told of */
    uint32_t last_number; /* the server's, when the last operation began */
};

/* The child that is making a snapshot. */
struct copier {
    struct source channel; /* closed while there is none */
    pid_t pid;
    bool holds, parks;
};

/* A child of the warden that makes a diff or an apply. */
struct reviewer {
    struct source channel;
    pid_t pid;  /* 0 for none */
    bool holds; /* the sandbox is frozen for it */
    bool applies;
};

enum { MAX_REVIEWERS = 4 };

enum { MAX_REVOKED_KEYS = 64 };

struct server {
    struct process *init;
    struct warden *warden;
    int epoll;
    struct source timer, link, denials, listener;
    int64_t timer_ms;
    int64_t accept_after_ms; /* while descriptors are lacking, connections wait until then */
    int presence;            /* holds the lock by which directory.c knows that the sandbox is served */

    struct agent_link agent;
    int64_t agent_lost_ms; /* when its link closed; NEVER until then */
    uint32_t last_number;
    uint64_t oom_kills_claimed;

    struct client_list clients;
    TAILQ_HEAD(command_queue, command) commands; /* the newest first */
    TAILQ_HEAD(, forward) forwards;
    size_t client_count;
    size_t held; /* see MAX_HELD_BYTES */
    size_t peak_load;

    struct session_record record;
    const struct sandbox_recipe *recipe; /* NULL unless the sandbox is a lasting one */
    struct copier copier;
    struct reviewer reviewers[MAX_REVIEWERS];
    int successor; /* the connection that has asked for ASK_HAND_OVER, or -1 */
    struct lifetime lifetime;
    struct metrics metrics;
    struct restraint restraint;
    struct work_totals totals;
    bool owes_records; /* the log had no room for the end of a command or a transfer */
    char revoked[MAX_REVOKED_KEYS][KEY_ID_BYTES]; /* a ring */
    size_t revocations;
};

/* server.c, in order. The server points into itself, so it may not be moved. */

/* Comes between the admission of `init` and its launch. */
MUST_CHECK bool server_open(struct server *server, struct process *init, struct error *err);

/* Each comes after init's start. Without server_listen, only forwards are served. */
MUST_CHECK bool server_connect(struct server *server, struct error *err);
MUST_CHECK bool server_listen(struct server *server, const struct session_settings *settings,
                              struct error *err);

/* Returns when process_wait is due. */
void server_run(struct server *server);

/* Tells the clients how the sandbox ended. `trouble` is why it could not be destroyed, or NULL. */
void server_close(struct server *server, const struct error *trouble);

/* snapshot_take.c. Parks a sandbox that has no processes left. On success, `err` says what was left out. */
MUST_CHECK bool server_park(const struct server *server, struct error *err);

/* Likewise saves it as a snapshot, if it has a project and no client has asked for its end. */
MUST_CHECK bool server_rescue(const struct server *server, const char *name, struct error *err);

/* lifetime.c. Sets what is left of the timeout, but not its length, and may pause the sandbox. */
MUST_CHECK bool lifetime_inherit(struct server *server, uint64_t left_ms, bool paused, struct error *err);

/* forwards.c. A `host_port` of 0 is replaced by the port that the kernel chose. */
MUST_CHECK bool forward_add(struct server *server, struct port_forward *ports, struct error *err);
