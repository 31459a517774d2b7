/* A microVM's init. It is the warden's stand-in inside: it builds the container with the native back end,
 * starts each job in it, and says how that ended. It trusts the host, and the host does not trust it. */
#pragma once

#include "libcontainer-c/backend/deputy/guest_protocol.h"
#include "libcontainer-c/backend/microvm/flow.h"

#define TREE_PLACE "/tree"

struct job {
    struct arena arena;
    uint32_t id;
    enum { JOB_WAITING, JOB_STARTED, JOB_DEAD, JOB_REPORTED } phase;
    struct plan plan;
    struct launch launch;
    struct backend_child sandbox;
    struct flow flows[FLOWS];
    int peer; /* of its terminal, which so lasts while the workload has it closed; -1 for none */
    int status;
    int64_t grace_until_ms; /* once an exec has died, how long its children have to finish their output */
    bool has_grace;         /* that time had not passed at the last look */
    size_t drained;         /* since that time has passed */
};

struct guest {
    struct arena arena;
    struct link link;
    LIST(struct job *) jobs;
    struct job *first; /* the container's init, which is never freed */
    struct cgroup cgroup;
    struct pollfd alarms[2]; /* for the caps */
    unsigned caps_hit;
    uint64_t oom_kills;

    /* For network_is_delivering. */
    uint64_t unsent;
    int64_t progress_at_ms;
    bool had_backlog, is_delivering;
};

/* boot.c. Returns the link's descriptor, or -1. */
int boot(struct error *err);
MUST_CHECK bool modules_load(const char *directory, struct error *err);

/* network.c. `resolver_file` is a file that names the gateway, to be shown in place of the plan's. */
MUST_CHECK bool network_bring_up(struct error *err);
int network_make_resolver_file(int tree, struct error *err);

/* Once the container is dead: whether to keep the machine running for what its sockets have yet to send. */
bool network_is_delivering(struct guest *guest);

/* container.c: opens what the first job's plan mounts, and makes its cgroup. */
MUST_CHECK bool container_prepare(struct guest *guest, struct job *job, bool networked,
                                  struct handles *handles, struct error *err);
MUST_CHECK bool container_limit(struct guest *guest, struct error *err);
void container_report_caps(struct guest *guest);

/* spawn.c. Each tells the host how it went. */
void job_spawn(struct guest *guest, struct job *job, struct bytes order);
void job_command(struct guest *guest, struct job *job, struct bytes command);
void job_start(struct job *job);
void job_hear_start_result(struct guest *guest, struct job *job);
void job_list_processes(const struct guest *guest, struct job *job);

/* signals.c */
void job_hear_note(struct guest *guest, struct job *job, struct job_note note);
void job_kill(const struct job *job);
