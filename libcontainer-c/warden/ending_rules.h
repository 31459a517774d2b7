/* Names the ending of a process from what its warden saw. A pure function: it reads its arguments, and
 * touches nothing else. */
#pragma once

#include "libcontainer-c/audit/records.h"

#include <signal.h>

enum { KILLED_STATUS = 128 + SIGKILL };

struct ending_facts {
    int status; /* as a shell would give it */
    int signal; /* that ended the process; 0 if it exited by itself */
    bool started;
    const char *failure;        /* what went wrong in set-up; NULL if nothing did */
    const char *breakdown;      /* why the back end gave out before the workload ended; may be NULL */
    uint64_t signals_from_kill; /* bit N-1 for signal N, sent by `kill` or `delete` */
    enum limit stopped_by;      /* the cap for which the warden killed it; LIMITS for none */
    const char *stop_reason;    /* for that, where the cap's own figure does not say it all; may be NULL */
    bool out_of_memory;         /* its status is KILLED_STATUS, and a kill for lack of memory explains that */
    bool lost_watchdog;         /* the warden killed it because the watchdog had died */
    bool output_cut;            /* it passed the output cap, and its status is runcage's to decide */
    uint64_t limits[LIMITS];
};

/* Sets the outcome's ending, reason, key and exit code. */
void ending_name(struct arena *arena, const struct ending_facts *facts, struct outcome *outcome);
