/* What the warden and the processes that build a sandbox say to each other. Each message is allowed at
 * one point alone, and any other is a failure. */
#pragma once

#include "base/digest.h"
#include "base/error.h"
#include "spec/share.h"

enum message_kind {
    /* Messages to the warden. */

    /* `number` is the new process's pid. A network namespace to seal comes with it, if the entry process has
     * made one. */
    MESSAGE_SPAWNED,

    MESSAGE_TMPFS,          /* with the descriptor of a tmpfs for the warden to watch */
    MESSAGE_TERMINAL,       /* with the master side of the workload's terminal */
    MESSAGE_WRITABLE_MOUNT, /* with a writable clone of a mount that the warden fills later */
    MESSAGE_MOUNTED,
    MESSAGE_OPEN_MOUNT,   /* `number` is the ID of a mount whose sockets stay reachable */
    MESSAGE_SOCKETS_SHUT, /* Landlock will block connections to sockets in some binds */

    /* `number` is the seccomp listener's descriptor in the sender. The warden copies the descriptor out of
     * that process, and answers MESSAGE_LISTENER_TAKEN. The spawner sends a lasting sandbox's reaper this
     * message with the descriptor itself, and gets no answer. */
    MESSAGE_LISTENER,

    /* A proxy sends this with the descriptor of a second channel, which the warden reads when the process has
     * ended. That channel carries the exit report, which says what an exit status cannot: any of the next
     * four messages, or MESSAGE_FAILED. */
    MESSAGE_EXIT_REPORT,
    MESSAGE_OUT_OF_MEMORY, /* the workload hit its memory limit, which is in `number` */
    MESSAGE_OUT_OF_PIDS,   /* the workload hit its pids limit */
    MESSAGE_JOBS_KILLED,   /* background jobs were killed, and may have had work left */
    MESSAGE_SIGNALED,      /* the signal in `number` ended the process */

    /* The process is confined and waits to start. `code` is the hash of its code. For a command or an
     * operation of the agent's, `number` is its pid as the sandbox knows it. */
    MESSAGE_CONFINED,

    MESSAGE_STARTED,     /* from a reaper, which keeps the channel open for its exit report */
    MESSAGE_FAILED,      /* with `error`; may come in place of any other */
    MESSAGE_EXEC_FAILED, /* the program could not be executed, and `error` says why */
    /* Messages from the warden. */
    MESSAGE_MOUNT, /* tells the new process to go on; `number` is its pid as the warden sees it */
    MESSAGE_CONFINE,
    MESSAGE_LISTENER_TAKEN,

    /* Gives a pooled sandbox its command. The message comes with the descriptor of a file in memory, which
     * holds the command as command_pack encodes it. The message's `share` field gives the memory and the
     * number of CPUs that the command will see. The process answers MESSAGE_CONFINED. */
    MESSAGE_COMMAND,

    MESSAGE_START,
    MESSAGE_STDIO, /* from the agent to a child of the spawner, with the next of its three descriptors */

    /* never sent: the other side has closed the channel */
    MESSAGE_NONE,
};

struct message {
    enum message_kind kind;
    uint64_t number;
    struct digest code;
    struct share share;
    struct error error;
};

/* `fd` is -1 for none. */
MUST_CHECK bool message_send(int channel, const struct message *message, int fd, struct error *err);
MUST_CHECK bool message_say(int channel, enum message_kind kind, struct error *err);

/* A MESSAGE_FAILED becomes this call's failure. `fd` may be NULL where no descriptor is expected. */
MUST_CHECK bool message_receive(int channel, struct message *message, int *fd, struct error *err);
MUST_CHECK bool message_require(const struct message *message, enum message_kind kind, struct error *err);
MUST_CHECK bool message_await(int channel, enum message_kind kind, struct message *message,
                              struct error *err);

/* Tells the warden, and ends the calling process. */
_Noreturn void message_fail(int channel, const struct error *err);
