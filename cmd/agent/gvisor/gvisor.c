#include "cmd/agent/gvisor/gvisor.h"

#include "base/fd.h"
#include "libcontainer-c/linux/credentials.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* It blocks every signal, and is reported to have died of this one. */
static void end_lasting_init(struct process *init, int signal)
{
    init->status = W_EXITCODE(0, signal);
    process_signal_group(init, SIGKILL);
}

static void obey(struct agent *agent, struct process *process, enum frame_kind kind, int64_t number)
{
    const struct gvisor *gvisor = agent->state;
    const int signal = (int)number;
    const bool is_alive = process->phase < PROCESS_DEAD;
    const bool interrupts = signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;

    if (kind == FRAME_SIGNAL || kind == FRAME_SIGNAL_GROUP || kind == FRAME_SIGNAL_ALL)
        process->is_cut_short |= signal == SIGKILL;
    if (process->spec.lasting && interrupts && (kind == FRAME_SIGNAL || kind == FRAME_SIGNAL_GROUP))
        end_lasting_init(process, signal);
    else if (kind == FRAME_SIGNAL_ALL || (kind == FRAME_SIGNAL && is_alive))
        kill(kind == FRAME_SIGNAL ? process->pid : -1, signal);
    else if (kind == FRAME_SIGNAL_GROUP && is_alive)
        process_signal_group(process, signal);
    else if (kind == FRAME_SIGNAL_GROUP && interrupts && gvisor->leftovers.output >= 0)
        process->status = W_EXITCODE(0, signal); /* which ends the wait for what it left running */
    else if (kind == FRAME_LIMIT_PIDS)
        pids_lower(agent, number);
    else if (kind == FRAME_FREE_MEMORY)
        memory_kill_largest(agent);
}

/* As the native reaper does, it waits for what a command that exited has left at work. */
static bool lingers(struct agent *agent)
{
    struct leftovers *leftovers = &((struct gvisor *)agent->state)->leftovers;

    if (leftovers->output >= 0 && WIFEXITED(agent->first->status) && !leftovers_are_done(leftovers))
        return true;
    if (leftovers->output >= 0 && leftovers->had_work_left)
        process_report_killed_jobs(agent->first);
    fd_close(&leftovers->output);
    fd_close(&leftovers->errors);
    return false;
}

static void list(const struct agent *agent, int out)
{
    process_table_write(((const struct gvisor *)agent->state)->proc, AGENT_ID, out);
}

bool gvisor_set_up(struct agent *agent, struct error *err)
{
    static const struct kernel kernel = {
        .spawn = gvisor_spawn,
        .adopt_template = gvisor_adopt_template,
        .run = gvisor_run,
        .obey = obey,
        .check_caps = pids_check,
        .lingers = lingers,
        .linger_interval_ms = LEFTOVERS_INTERVAL_MS,
        .list = list,
        .stops_orphaned_groups = true,
    };
    struct gvisor *gvisor = arena_alloc(&agent->arena, 1, sizeof *gvisor);

    agent->kernel = &kernel;
    agent->state = gvisor;
    gvisor->proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (gvisor->proc < 0)
        return fail_errno(err, "open /proc");
    gvisor->leftovers =
        (struct leftovers){.proc = gvisor->proc, .own_user = AGENT_ID, .output = -1, .errors = -1};

    /* Stdout and stderr are runsc's log. The reaper inherits them, and gVisor lets a workload reopen any
     * process's descriptors through /proc. */
    return populate_devices(err) && credentials_become_other(AGENT_ID, err) &&
           fd_point_at_null(STDOUT_FILENO, err) && fd_point_at_null(STDERR_FILENO, err);
}
