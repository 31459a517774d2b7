/* What a deputy and its guest say to each other.
 *
 * The guest is the one process that runsc starts, or the bridge to a microVM. Its stdin is a socket, on which
 * each descriptor that comes is the line of a new job: first the container's init, then its execs. So nothing
 * of the workload's, not its arguments nor its environment, is in a machine's config or on its command line.
 */
#pragma once

#include "libcontainer-c/backend/backend.h"
#include "libcontainer-c/linux/seccomp.h"

#define GUEST_PROGRAM "runcage-guest"

/* Where runsc shows the guest its own program, and the plan's /dev. Both are hidden once that is in place. */
#define GUEST_PROGRAM_PLACE "/dev/" GUEST_PROGRAM
#define GUEST_DEV_PLACE "/dev/runcage-dev"

#define RESOLVER_PLACE "/etc/resolv.conf"

/* The byte that comes with a descriptor on the guest's stdin. */
enum errand {
    ERRAND_JOB,  /* it is a job's line */
    ERRAND_LIST, /* it is a pipe, for a table of the processes */
};

/* What comes first on a job's line, a byte with each. */
enum job_descriptor {
    JOB_ORDER,   /* a file in memory: order_pack */
    JOB_CHANNEL, /* for the process that is confined, which speaks messages.h on it */
    JOB_INPUT,   /* with a terminal, all three are the host's terminal, which is raw */
    JOB_OUTPUT,
    JOB_ERRORS,
    JOB_DESCRIPTORS,
};

/* For a guest that builds the container again, on its own kernel. */
struct guest_plan {
    struct config config; /* the source of each bind is its own destination in the shared tree */
    bool networked;
    bool kills_one_process; /* when memory runs out */
};

struct order {
    struct config config; /* its process, domain name, startContainer hooks and masks; no more */
    struct state state;
    bool first;      /* the container's init */
    bool as_pid_1;   /* in a pid namespace that the guest is outside of */
    bool one_output; /* stdout and stderr are one pipe, which keeps their order */
    struct share share;
    struct filter own_filters[OWN_FILTERS];
    struct filter bundle_filter;
    const struct guest_plan *saved_plan; /* may be NULL */
};

struct bytes order_pack(struct arena *arena, const struct order *order);
MUST_CHECK bool order_unpack(struct arena *arena, struct bytes packed, struct order *order,
                             struct error *err);

enum { NOTE_PAGE_BYTES = 4096 };

/* What follows on the line. */
struct job_note {
    enum job_note_kind {
        /* to the guest */
        NOTE_SIGNAL, /* `number` is the signal, for these three */
        NOTE_SIGNAL_GROUP,
        NOTE_SIGNAL_ALL,
        NOTE_PIDS,     /* `number` is the new limit */
        NOTE_MEMORY,   /* likewise, in pages */
        NOTE_WINDOW,   /* with `size` */
        NOTE_NEWLINES, /* `number` is whether the terminal turns "\n" into "\r\n"; answered by NOTE_DONE */
        /* from the guest */
        NOTE_DONE,
        NOTE_OUT_OF_MEMORY,
        NOTE_OUT_OF_PIDS,
        NOTE_ENDED, /* `number` is the status, as waitpid gives it */
        /* to the guest; last, since a container that an earlier release started knows the numbers above */
        NOTE_FREE_MEMORY,
    } kind;
    int32_t number;
    struct console_size size;
};

/* process_table.c: what an ERRAND_LIST gets, from a guest's /proc. The processes of user `hidden` are left
 * out. */
pid_list process_table_pids(struct arena *arena, int proc);
void process_table_write(int proc, uint32_t hidden, int out);
