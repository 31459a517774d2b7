/* Stands between the workload's standard I/O and the caller's. Under enforcement the workload holds none
 * of the caller's descriptors, so it can neither reopen them nor write past the count. */
#pragma once

#include "base/signals.h"
#include "libcontainer-c/audit/records.h"
#include "libcontainer-c/warden/input.h"
#include "libcontainer-c/warden/redactor.h"
#include "spec/plan.h"

#include <termios.h>

/* Once the workload is dead, any of these makes the warden give up what it is still waiting for. */
#define STOP_SIGNALS (SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGQUIT))

enum { STREAM_INPUT, STREAM_OUTPUT, STREAM_ERRORS, STREAMS };

/* What the relay polls: each stream, and then whether the two kinds of output still have a reader. */
enum { OUTPUT_READER = STREAMS, ERRORS_READER, RELAY_INTERESTS };

/* What the caller is told when all is over, ahead of any last line. */
struct remarks {
    string_list (*lines)(struct arena *arena, const void *subject); /* may be NULL */
    const void *subject;
};

/* How the caller is to be reached. */
struct relay_caller {
    const int *stdio;           /* three descriptors in place of our standard ones; may be NULL */
    const char *console_socket; /* may be NULL */
    bool detached;
};

struct relay {
    struct arena *arena;
    struct input input;             /* relays stdin when there is no terminal */
    struct stream streams[STREAMS]; /* STREAM_INPUT is used only with a terminal */
    bool watches_reader[STREAMS];
    bool detached;        /* the exit status goes to an engine, and is not ours to decide */
    int callers[STREAMS]; /* the caller's stdin, stdout and stderr; borrowed */
    bool active;          /* false if the workload has the caller's descriptors, or an engine its terminal */
    granted_list secrets;
    struct redactor redactors[STREAMS];
    uint64_t cap;
    uint64_t counted;
    bool over_cap;
    size_t unread; /* bytes of input taken from the caller that the workload did not read */
    bool gives_up; /* at the end, stop waiting for a reader that reads nothing for a while */
    bool gave_up;
    bool continues; /* another process goes on relaying after relay_finish; see background.h */
    struct remarks remarks;

    /* The descriptors below are -1 unless the workload has a terminal. */
    int console; /* the connection to --console-socket */
    int master;  /* the master side of the workload's terminal */

    /* The terminal's slave side, so that `master` never reads as closed while the workload lives. */
    int held_open;

    int outer;       /* the terminal whose size the workload's follows */
    bool for_engine; /* `outer` is ours, and the engine has its master */
    bool restores_outer;
    bool interrupt_typed; /* Ctrl-C went to the workload, so the caller's terminal sent no SIGINT */
    struct termios outer_settings;
};

#define NO_RELAY                                                  \
    ((struct relay){.input = NO_INPUT,                            \
                    .streams = {NO_STREAM, NO_STREAM, NO_STREAM}, \
                    .callers = {0, 1, 2},                         \
                    .console = -1,                                \
                    .master = -1,                                 \
                    .held_open = -1,                              \
                    .outer = -1})

/* Fills `stdio` with the descriptors for the workload, or -1 where it is to inherit. */
MUST_CHECK bool relay_open(struct arena *arena, struct relay *relay, const struct plan *plan,
                           struct relay_caller caller, int stdio[3], struct error *err);

/* Takes over the workload's terminal, and serves it to the engine or to the caller's own. */
MUST_CHECK bool relay_take_terminal(struct relay *relay, int *master, bool counted, struct error *err);

void relay_follow_size(const struct relay *relay);

void relay_interests(const struct relay *relay, struct pollfd interests[RELAY_INTERESTS]);
void relay_serve(struct relay *relay, const struct pollfd events[RELAY_INTERESTS]);

/* Once the command is dead: passes on what its children still write, until none of them has its output open
 * (true). It returns false at the deadline, or when the signalfd `signals` has one that asks us to stop. */
bool relay_await_writers(struct relay *relay, int signals, int64_t deadline_ms);

/* Once the workload is dead: reads what it left behind, and writes what can be written without waiting. The
 * outcome gets the counts, and the losses so far. */
void relay_collect(struct relay *relay, struct outcome *outcome);

/* Writes all that is pending, and returns what was lost in that. It waits for the reader until the signalfd
 * `signals` has one that asks us to stop. */
loss_list relay_deliver(struct relay *relay, int signals);

/* Call this after relay_deliver. It writes `lines` to stderr, and closes stdout and stderr. */
void relay_finish(struct relay *relay, int signals, string_list lines);
