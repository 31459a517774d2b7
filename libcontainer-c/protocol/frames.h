/* The agent's protocol, which is the same on every back end.
 *
 * The agent starts a sandbox's processes and reports on them. It has one control link from its birth, and
 * gets a further link with each FRAME_CONNECT. Every frame names a process by a number that the host chose,
 * and that counts on its own link only. When a link closes, its processes are killed.
 *
 * Where the link is a Unix socket, a process's standard I/O is passed as descriptors. A microVM's serial line
 * cannot carry those, so there the bytes travel as streams.
 *
 * Arguments, variables and secrets travel in frames, so they are in no config file and on no command line.
 * Whatever comes from the agent is hostile: see report.h. */
#pragma once

#include "base/digest.h"
#include "base/version.h"

#include <stdint.h>

#define AGENT_PROGRAM "runcage-agent"

/* Some payloads are structs as they lie in memory, so a microVM's image must match the host's runcage. */
#define AGENT_GREETING "runcage " RUNCAGE_VERSION ", protocol 3"

/* A "number" is an int64_t. A container outlives an upgrade of runcage, and `ps` must still reach its agent,
 * so the first two kinds keep their values. */
enum frame_kind {
    /* Requests, to the agent. */
    FRAME_CONNECT, /* with a descriptor: a new link */
    FRAME_LIST,    /* writes a table of the processes to the descriptor that comes with it, or to stream 1 */
    FRAME_TIME,    /* sets the guest's clock; the number is nanoseconds since 1970 */
    FRAME_STDIO, /* with a descriptor for `stream`. With a terminal, all three are the host's raw terminal. */
    FRAME_PIECE, /* a part of what the process's next FRAME_SPAWN or FRAME_COMMAND is about */
    FRAME_SPAWN, /* the pieces are a process spec. Answered by FRAME_READY. */
    FRAME_COMMAND, /* for a process spawned without arguments: the pieces are from command_pack, and the
                      payload is a struct share. Answered by FRAME_READY. */
    FRAME_START,   /* the number is whether a terminal turns "\n" into "\r\n". Answered by FRAME_STARTED. */
    FRAME_WINDOW,  /* the number is the terminal's rows << 16 | columns */
    FRAME_SIGNAL,  /* for FRAME_SIGNAL, FRAME_SIGNAL_GROUP and FRAME_SIGNAL_ALL, the number is the signal */
    FRAME_SIGNAL_GROUP,
    FRAME_SIGNAL_ALL,
    FRAME_LIMIT_PIDS,   /* the number is the sandbox's new limit, or -1 for none */
    FRAME_LIMIT_MEMORY, /* the number is the sandbox's new limit in bytes */
    FRAME_FREE_MEMORY,  /* kills the largest process, in a kernel that has no memory limit of its own */
    FRAME_DROP,         /* kills the process and forgets it */

    /* Reports, from the agent. */
    FRAME_HELLO, /* AGENT_GREETING, before all else on a serial line */

    /* The process is confined and waits to start. The payload is a struct digest of its code, empty if it has
     * none. */
    FRAME_READY,

    FRAME_STARTED,     /* the process has executed its program */
    FRAME_EXEC_FAILED, /* a struct error, in place of FRAME_STARTED */
    FRAME_FAILED,      /* a struct error, in place of any other report */
    FRAME_OUT_OF_MEMORY,
    FRAME_OUT_OF_PIDS,

    /* The process left background jobs behind, which were killed and may have had work left. */
    FRAME_JOBS_KILLED,

    FRAME_DRAINING, /* the process is dead, and only the rest of its streams is still to come */
    FRAME_EXITED,   /* the number is the status, as waitpid gives it */

    /* Either way, for `stream`. A sender may have STREAM_WINDOW bytes under way that are not yet taken. */
    FRAME_DATA,
    FRAME_END,   /* the sender has no more bytes for the stream */
    FRAME_TAKEN, /* the number is how many more bytes the receiver has passed on */
    FRAME_SHUT,  /* the receiver's reader has gone */

    /* Requests for the commands and operations of backend/agent_link.h. */
    FRAME_TEMPLATE, /* the pieces are the process spec that every FRAME_RUN starts from; not answered */
    FRAME_RUN, /* the pieces are from run_request_pack. Answered by FRAME_READY with a struct run_ready. */
};

enum { MAX_FRAME_BYTES = 32768, STREAM_WINDOW = 65536 };

struct frame_header {
    uint8_t kind, stream;
    uint16_t length; /* the length of the payload that follows the header */
    uint32_t process;
};

struct run_ready {
    struct digest code; /* empty for an operation */
    uint32_t pid;       /* as the sandbox knows it */
};

struct frame {
    struct frame_header header;
    const char *payload;
};
