/* What the warden and the processes that build a sandbox say to each other. Each message is allowed at
 * one point alone, and any other is a failure. */
#pragma once

#include "base/digest.h"
#include "base/error.h"
#include "spec/share.h"

enum message_kind {
    /* to the warden */
    MESSAGE_SPAWNED,  /* with the pid, and a network namespace to seal if the entry process has made one */
    MESSAGE_TMPFS,    /* with a descriptor */
    MESSAGE_TERMINAL, /* with a descriptor */
    MESSAGE_WRITABLE_MOUNT, /* with a descriptor */
    MESSAGE_MOUNTED,
    MESSAGE_OPEN_MOUNT, /* with its ID */
    MESSAGE_SOCKETS_SHUT,
    MESSAGE_LISTENER,      /* with the number of the seccomp listener's descriptor */
    MESSAGE_EXIT_REPORT,   /* with a descriptor, on which the next four or MESSAGE_FAILED may come */
    MESSAGE_OUT_OF_MEMORY, /* with the limit */
    MESSAGE_OUT_OF_PIDS,
    MESSAGE_JOBS_KILLED, /* background jobs that may have had work left */
    MESSAGE_SIGNALED,    /* with the signal */
    MESSAGE_CONFINED,    /* with `code` */
    MESSAGE_STARTED,     /* from a reaper, which keeps the channel open for its exit report */
    MESSAGE_FAILED,      /* with `error`; may come in place of any other */
    MESSAGE_EXEC_FAILED, /* with `error` */
    /* from the warden */
    MESSAGE_MOUNT, /* with the pid */
    MESSAGE_CONFINE,
    MESSAGE_LISTENER_TAKEN,
    MESSAGE_COMMAND, /* with a file in memory: command_pack, and `share`. Answered by MESSAGE_CONFINED */
    MESSAGE_START,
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
