/* Connects runcage's own stdio, terminal and signals to a command that runs in a sandbox. */
#pragma once

#include "cmd/runcage/sandbox/client.h"

struct attachment {
    const struct call *call;
    const char *id;
    int connection; /* on which the command has been reported as started; borrowed */
    uint32_t pid;
    int output, errors; /* where the command's two streams go; borrowed */
    bool sends_input;
    bool terminal;

    /* The caller started the command, so signals are passed on to it. Otherwise they end only the attachment.
     */
    bool owns_command;
};

struct attachment_result {
    enum attachment_ending {
        ATTACHMENT_ENDED,      /* `end` is what the warden said */
        ATTACHMENT_LEFT,       /* the user typed the key that leaves */
        ATTACHMENT_UNWRITABLE, /* `write_error` is the errno, and `unwritable` names the stream */
    } ending;
    struct session_end end;
    int write_error, read_error;
    const char *unwritable;
    bool mid_line;            /* stderr's last byte was no newline */
    enum interrupt interrupt; /* how a Ctrl-C came, if one did */
};

/* The size of the caller's terminal, or a usual one if there is none. */
void attachment_measure_terminal(struct session_request *request);

/* Returns when the command or the attachment has ended, with the caller's terminal as it was. */
MUST_CHECK bool attachment_run(const struct attachment *attachment, struct attachment_result *result,
                               struct error *err);
