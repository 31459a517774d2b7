/* A forked child's way from a process spec to its program, by the routines that the native back end uses. */
#pragma once

#include "libcontainer-c/isolation/login.h"
#include "libcontainer-c/protocol/process_spec.h"
#include "libcontainer-c/protocol/report.h"

#define NO_PIDS_ERROR \
    ((struct error){ERROR_NO_PIDS, "the sandbox is at its limit of processes (limits.pids)"})

/* It points into itself, so it must not be moved. */
struct child {
    struct plan plan;
    struct launch launch;
    struct setup setup;

    /* The user and the working directory that a request names. */
    struct login login;
    const char *directory;
    bool is_context;
};

/* The flags that only tune a filter are left out, since gVisor knows none of them. */
struct filter filter_of(struct bytes program);

/* Applies a template's filters and bounding set to the caller, and takes them out of the template. Every
 * child inherits them, which saves each command most of the cost of its confinement. */
MUST_CHECK bool template_apply_shared(struct process_spec *template, struct error *err);

/* Changes the spec's process, so it is for a child alone. `root` may be -1 if `open_script` needs none. */
void child_begin(struct child *child, struct arena *arena, const struct process_spec *spec, int channel,
                 int root, script_opener *open_script);

/* Lays a request over the template that the child began with. */
MUST_CHECK bool child_take_request(struct child *child, const struct run_request *request, struct error *err);

/* `terminal` takes the place of all three unless it is -1. */
MUST_CHECK bool child_take_stdio(const int stdio[3], int terminal, struct error *err);

/* The leader of a session cannot call setpgid, as some programs do when they start. So a session is only for
 * a process that needs one. */
MUST_CHECK bool child_lead_group(bool leads_session, struct error *err);

/* Confines the child, waits for the start, and runs the request's program or operation. */
_Noreturn void child_run_request(struct child *child);
