/* Names the ending of a process from what its warden saw. A pure function: it reads its arguments, and
 * touches nothing else. */
#pragma once

#include "libcontainer-c/audit/records.h"

#include <signal.h>

enum { KILLED_STATUS = 128 + SIGKILL };

/* An ending that the warden brought about for another reason than a cap. */
struct stated_ending {
    enum ending ending;
    const char *reason; /* NULL if there is no such ending */
    const char *key;    /* may be NULL */
};

struct ending_facts {
    int status; /* the exit status, as a shell would give it */
    int signal; /* the signal that ended the process; 0 if it exited by itself */
    bool started;
    const char *failure;        /* what went wrong in set-up; NULL if nothing did */
    const char *breakdown;      /* why the back end gave out before the workload ended; may be NULL */
    uint64_t signals_from_kill; /* bit N-1 for signal N, sent by `kill` or `delete` */
    enum limit stopped_by;      /* the cap for which the warden killed the process; LIMITS for none */
    struct stated_ending stated;

    /* If not NULL, this replaces the usual "limit reached" reason for the cap in `stopped_by`. It comes from
     * the disk watcher. */
    const char *stop_reason;

    bool out_of_memory; /* the status is KILLED_STATUS because of a kill for lack of memory */
    bool lost_watchdog; /* the warden killed the process because the watchdog had died */

    /* The process wrote more than the output cap in a foreground run. It is then reported as killed, even if
     * it exited first. This is false for a detached run, where the engine gets the true status. */
    bool output_cut;

    uint64_t limits[LIMITS];
};

/* Sets the outcome's ending, reason, key and exit code. */
void ending_name(struct arena *arena, const struct ending_facts *facts, struct outcome *outcome);
