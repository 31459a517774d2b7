/* The agent starts a sandbox's processes and reports on them, by the protocol in protocol/frames.h.
 *
 * It is the parent of each process, but stays outside their pid namespace, so the workload cannot name it. It
 * never waits for any one process: a forked child confines itself, and says on a channel how far it has got.
 * The agent ends when the host lets go of the first process, or closes the control link. */
#pragma once

#include "cmd/agent/conduit.h"
#include "cmd/agent/flow.h"
#include "cmd/agent/terminal.h"
#include "libcontainer-c/linux/cgroup.h"
#include "libcontainer-c/linux/seccomp.h"
#include "libcontainer-c/protocol/process_spec.h"

struct process {
    struct arena arena;
    struct link *link;
    uint32_t id;
    enum { PROCESS_WAITING, PROCESS_STARTING, PROCESS_RUNNING, PROCESS_DEAD, PROCESS_REPORTED } phase;
    byte_list pieces;         /* the payloads of FRAME_PIECE so far, which make up a spec or a command */
    struct process_spec spec; /* empty for a process of FRAME_RUN */
    bool has_terminal;

    /* For a process of FRAME_RUN. */
    bool is_requested;
    struct bytes packed_request;
    struct run_request request;
    int early_signal;      /* a signal that was asked for before the process had a pid */
    bool killed_by_host;   /* so its SIGKILL is not the OOM killer's */
    uint64_t kills_before; /* in a microVM: the OOM killer's count when it was spawned */

    pid_t pid; /* 0 until the process is spawned */

    /* Carries protocol/messages.h between the agent and the process until its program runs; or -1. */
    int channel;

    int status;
    unsigned caps_hit; /* a bit for each enum limit that the host has been told of */

    int stdio[FLOWS]; /* the workload's ends of its standard I/O, held until the process is spawned */
    bool has_flows;   /* the host passed no descriptors, so standard I/O travels in frames */
    struct flow flows[FLOWS];
    struct terminal terminal;

    /* The members below are used once the process is dead. */
    int64_t grace_until_ms; /* until when an exec's children may finish their output */
    int64_t drain_until_ms; /* until when the terminal's last output waits for a reader */
    size_t drained;
    bool is_cut_short; /* the host wants its end, and will not wait for the rest of its output */
};

struct agent;

/* All that depends on whose kernel the agent runs on. */
struct kernel {
    /* Sets the process's `pid` and `channel`. */
    bool (*spawn)(struct agent *agent, struct process *process, struct error *err);

    /* Does once, for the agent's `template`, all that its commands can share. */
    bool (*adopt_template)(struct agent *agent, struct bytes packed, struct error *err);

    /* Like `spawn`, for FRAME_RUN. It may leave `pid` for a MESSAGE_SPAWNED to tell. */
    bool (*run)(struct agent *agent, struct process *process, struct error *err);

    /* Acts on a request for a signal, for a limit or to free memory. */
    void (*obey)(struct agent *agent, struct process *process, enum frame_kind kind, int64_t number);

    /* Reports the caps that have been hit. It is called on an alarm, at `caps_due_ms`, and when a child ends.
     */
    void (*check_caps)(struct agent *agent);

    /* Whether the end of the first process, which is dead, is to be held back for a little longer. */
    bool (*lingers)(struct agent *agent);
    int linger_interval_ms;

    /* Writes the table for `ps`. */
    void (*list)(const struct agent *agent, int out);

    void (*tear_down)(struct agent *agent); /* may be NULL */

    /* The kernel stops an orphaned process group on SIGTSTP, which Linux does not do. */
    bool stops_orphaned_groups;
};

enum { AGENT_ALARMS = 2 };

struct agent {
    const struct kernel *kernel;
    void *state; /* private to `kernel`: a struct gvisor or a struct native */
    struct arena arena;
    LIST(struct link *) links; /* the control link, then the others */
    LIST(struct process *) processes;
    conduit_list conduits;
    struct process *first; /* the container's init or only command; NULL until its spec has come */
    struct pollfd alarms[AGENT_ALARMS];
    int64_t caps_due_ms;

    /* For FRAME_RUN. */
    struct process_spec template;
    struct error unable; /* why nothing can be run; the message is empty once the template is adopted */
    int spawner;         /* the socket of spawner.h; -1 where there is none */
};

/* gvisor/gvisor.c, native/native.c and native/host.c. Each chooses the agent's kernel. */
MUST_CHECK bool gvisor_set_up(struct agent *agent, struct error *err);
void native_set_up(struct agent *agent);
MUST_CHECK bool host_set_up(struct agent *agent, struct error *err);

/* requests.c. If the link has closed, agent_hear_host drops its processes and takes it out of the list. */
void agent_add_link(struct agent *agent, int fd, bool is_socket);
void agent_hear_host(struct agent *agent, struct link **place);

/* process.c, in the order of a process's life. */
struct process *process_add(struct agent *agent, struct link *link, uint32_t id);
void process_spawn(struct agent *agent, struct process *process, struct bytes spec);
void process_run(struct agent *agent, struct process *process, struct bytes request);
void process_give_command(struct process *process, struct bytes command, struct share share);
void process_release(struct process *process);
void process_hear_child(struct agent *agent, struct process *process);
void process_reap_all(struct agent *agent);
void process_report_cap(struct process *process, enum limit limit);
void process_report_killed_jobs(struct process *process);
void process_signal_group(const struct process *process, int signal);

/* Sends a process of FRAME_RUN, or its group, a signal. */
void process_signal_requested(struct process *process, bool to_group, int signal);

/* For a dead process: reports its end once its output is delivered. Returns the time at which to call this
 * again, or NEVER. */
int64_t process_see_out(struct agent *agent, struct process *process);

/* Kills the process and forgets it. If that is the first process, the agent exits. */
void process_drop(struct agent *agent, struct process **place);
_Noreturn void agent_exit(struct agent *agent);

/* process_table.c. These read the /proc that `proc` is open on. process_table_write leaves out the processes
 * of user `hidden`. */
pid_list process_table_pids(struct arena *arena, int proc);
void process_table_write(int proc, uint32_t hidden, int out);
