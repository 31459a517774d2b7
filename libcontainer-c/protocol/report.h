/* The host's reader of what an agent says about one process. The workload may have taken the agent over, so
 * each report is allowed in certain phases only, has one exact size, and is made safe to print. */
#pragma once

#include "base/digest.h"
#include "libcontainer-c/protocol/link.h"

/* What the host is waiting for. */
enum awaited {
    AWAIT_VACANT,  /* FRAME_READY for a process that was spawned without arguments */
    AWAIT_COMMAND, /* the host itself has yet to send FRAME_COMMAND */
    AWAIT_READY,   /* FRAME_READY with the hash of the code */
    AWAIT_START,   /* the host itself has yet to send FRAME_START */
    AWAIT_STARTED, /* FRAME_STARTED or FRAME_EXEC_FAILED */
    AWAIT_EXIT,
};

/* Why a process of FRAME_RUN did not start, as the code of an error. ERROR_PROGRAM_NOT_FOUND and
 * ERROR_PROGRAM_NOT_EXECUTABLE can come too. Any other code is a fault of runcage or the host. */
enum {
    ERROR_NO_USER = ERROR_PROGRAM_NOT_EXECUTABLE + 1, /* the sandbox has no such user or group */
    ERROR_NO_DIRECTORY,                               /* the working directory cannot be entered */
    ERROR_NO_PIDS,                                    /* the sandbox is at its pids limit */
};

struct report {
    enum frame_kind kind;
    struct digest code; /* for FRAME_READY: the hash of the process's code */
    uint32_t pid;       /* for FRAME_READY after FRAME_RUN: the pid as the sandbox knows it */
    struct error error; /* for FRAME_FAILED and FRAME_EXEC_FAILED: what went wrong */
    int signal;         /* for FRAME_EXITED: the signal that killed the process, or 0 */
    int exit_status;    /* for FRAME_EXITED: the status as a shell would give it */
};

/* Moves `awaited` on. False if the frame is malformed or out of turn; the agent is then not to be heard
 * again. */
MUST_CHECK bool report_read(const struct frame *frame, enum awaited *awaited, struct report *report);
