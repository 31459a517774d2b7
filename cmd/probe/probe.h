/* The probe's verbs. Each returns its step's value. */
#pragma once

#include "base/compiler.h"
#include "cmd/probe/protocol.h"

struct attempt {
    const char *file; /* the probe's first argument */
    uint64_t number;
    char *text;
    char note[256];
};

typedef uint64_t probe_verb(struct attempt *attempt);

void attempt_note(struct attempt *attempt, const char *word);

/* look.c */
probe_verb probe_read, probe_write, probe_device, probe_nodes, probe_environment, probe_descriptors;

/* privilege.c */
probe_verb probe_calls, probe_capabilities;

/* network.c */
probe_verb probe_unix, probe_tcp, probe_udp, probe_lookup, probe_lookup_tcp, probe_fetch;

/* hog.c: each stops by itself at its step's number. */
probe_verb probe_fork, probe_memory, probe_spin, probe_sleep, probe_fill, probe_files, probe_flood;

/* traces.c */
probe_verb probe_pid, probe_name, probe_linger, probe_execution, probe_copy, probe_wait;
