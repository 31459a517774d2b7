/* The request messages of E2B's Process service. */
#pragma once

#include "cmd/api/e2b/rpc_message.h"

/* A string_list of NAME=VALUE, from an object. */
extern const struct schema variables_schema;

/* Exactly one of the two is set. */
struct process_selector {
    uint32_t pid;
    const char *tag;
};

struct terminal_size {
    uint32_t columns, rows;
};

struct start_message {
    struct process_config {
        const char *program, *cwd;
        string_list args, env; /* `env` is made of NAME=VALUE */
    } process;
    const struct terminal_size *terminal; /* NULL for none */
    const char *tag;
    const bool *has_stdin; /* NULL if the message does not say */
};

/* The message of Connect, CloseStdin, SendInput, SendSignal or Update, each of which has only its own part.
 */
struct process_message {
    struct process_selector process;
    struct bytes input;
    int signal;
    struct terminal_size terminal;
};

/* A frame of StreamInput. With neither member, it is a keepalive. */
struct input_message {
    const struct process_message *start, *data;
};

extern const struct schema start_schema, select_schema, send_input_schema, send_signal_schema, update_schema,
    stream_input_schema;
