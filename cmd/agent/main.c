/* The agent's start and its event loop. Its one argument says where it runs:
 *
 *     native   on Linux. The control link is stdin, and the sandbox's root is the working directory.
 *     host     on the host's kernel, beside a sandbox that the warden has built. The control link is stdin.
 *     spawner  as the spawner of that agent
 *     microvm  as a microVM's init, which boots the machine and then goes on as `native` does
 *     gvisor   as the one program that runsc starts. The control link is stdin.
 *     bridge   on the host, where it stands in for a microVM's agent */
#include "cmd/agent/agent.h"

#include "base/clock.h"
#include "base/signals.h"
#include "base/text.h"
#include "cmd/agent/bridge/bridge.h"
#include "cmd/agent/microvm/microvm.h"
#include "cmd/agent/spawner.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* The table that is polled has these, then a row for each process, then the links, then the conduits. */
enum { SIGNALS, SPAWNER, ALARMS, PROCESSES = ALARMS + AGENT_ALARMS };
enum { CHANNEL, PUMPS, FIRST_FLOW = PUMPS + 2, ROW = FIRST_FLOW + FLOWS };

/* Returns when there is next something to do that no descriptor announces. */
static int64_t send_reports(struct agent *agent)
{
    int64_t due = NEVER;

    FOR_EACH (place, agent->processes) {
        flow_tell_reads(&(*place)->flows[STDIN_FILENO], (*place)->link);

        const int64_t its_due = (*place)->phase == PROCESS_DEAD ? process_see_out(agent, *place) : NEVER;
        due = MIN(due, its_due);
    }

    /* A link that has closed is noticed when it is read. */
    FOR_EACH (link, agent->links)
        (void)!link_flush(*link);
    return MIN(due, agent->caps_due_ms);
}

static void list_interests(const struct agent *agent, int signals, struct pollfd *events)
{
    events[SIGNALS] = (struct pollfd){signals, POLLIN, 0};
    events[SPAWNER] = (struct pollfd){agent->spawner, POLLIN, 0};
    memcpy(&events[ALARMS], agent->alarms, sizeof agent->alarms);
    events += PROCESSES;
    FOR_EACH (place, agent->processes) {
        events[CHANNEL] = (struct pollfd){(*place)->channel, POLLIN, 0};
        terminal_interests(&(*place)->terminal, &events[PUMPS]);
        for (size_t i = 0; i < FLOWS; i++)
            events[FIRST_FLOW + i] = flow_interest(&(*place)->flows[i]);
        events += ROW;
    }
    FOR_EACH (link, agent->links)
        *events++ = link_interest(*link);
    for (size_t i = 0; i < agent->conduits.count; i++)
        conduit_interests(&agent->conduits.items[i], &events[CONDUIT_EVENTS * i]);
}

/* The output of a dead process is read by process_see_out, which counts it. */
static void serve_process(struct agent *agent, struct process *process, const struct pollfd events[ROW])
{
    terminal_serve(&process->terminal, &events[PUMPS]);
    for (size_t i = 0; i < FLOWS; i++)
        if (events[FIRST_FLOW + i].revents && (process->phase != PROCESS_DEAD || i == STDIN_FILENO))
            flow_serve(&process->flows[i], process->link);
    if (events[CHANNEL].revents)
        process_hear_child(agent, process);
}

static void serve_once(struct agent *agent, int signals)
{
    OWNED_ARENA arena = {0};
    const int64_t due = send_reports(agent);
    const size_t first_link = PROCESSES + ROW * agent->processes.count;
    const size_t links = agent->links.count;
    const size_t first_conduit = first_link + links;
    const size_t count = first_conduit + CONDUIT_EVENTS * agent->conduits.count;
    struct pollfd *events = arena_alloc(&arena, count, sizeof *events);

    list_interests(agent, signals, events);
    (void)poll(events, count, clock_timeout_until(due));
    for (size_t i = 0; i < agent->conduits.count; i++)
        conduit_serve(&agent->conduits.items[i], &events[first_conduit + CONDUIT_EVENTS * i]);
    conduits_forget_ended(&agent->conduits);

    /* Any other signal only wakes the loop, as SIGIO does when the workload has read its input. The caps
     * come before the reaping, since a dead process counts towards the pids limit until then. */
    const bool changed = events[SIGNALS].revents && signals_contain(signals_read(signals), SIGCHLD);
    if (changed || events[ALARMS].revents || events[ALARMS + 1].revents ||
        clock_now_ms() >= agent->caps_due_ms)
        agent->kernel->check_caps(agent);
    for (size_t i = 0; i < agent->processes.count; i++)
        serve_process(agent, agent->processes.items[i], &events[PROCESSES + ROW * i]);
    if (changed)
        process_reap_all(agent);

    /* The spawner says nothing on its socket, so it has died, and no command could start any more. */
    if (events[SPAWNER].revents) {
        send_reports(agent);
        agent_exit(agent);
    }

    /* From the last, so that the link which takes the place of a closed one has had its turn. */
    for (size_t i = links; i-- > 0;)
        if (events[first_link + i].revents & ~POLLOUT)
            agent_hear_host(agent, &agent->links.items[i]);
}

static bool set_up(struct agent *agent, const char *place, struct error *err)
{
    if (text_equal(place, "microvm") && getpid() == 1) {
        const int serial_line = microvm_boot(err);

        if (serial_line < 0)
            return false;
        agent_add_link(agent, serial_line, false);
        link_send(agent->links.items[0], FRAME_HELLO, 0, AGENT_GREETING, strlen(AGENT_GREETING));
    } else if (text_equal(place, "native") || text_equal(place, "gvisor") || text_equal(place, "host")) {
        agent_add_link(agent, STDIN_FILENO, true);
    } else {
        return fail(err, "this program is for runcage to start");
    }
    if (text_equal(place, "gvisor"))
        return gvisor_set_up(agent, err);
    if (text_equal(place, "host"))
        return host_set_up(agent, err);
    native_set_up(agent);
    return true;
}

/* When a microVM's init returns, its kernel panics and the machine stops. */
int main(int argc, char **argv)
{
    struct agent agent = {.alarms = {{.fd = -1}, {.fd = -1}},
                          .caps_due_ms = NEVER,
                          .unable.message = "the agent has no template",
                          .spawner = -1};
    const char *place = argc > 1 ? argv[argc - 1] : "";
    struct error err;

    if (text_equal(place, "bridge"))
        return bridge_main();
    if (text_equal(place, "spawner"))
        spawner_main();

    const int signals = signals_hold_all(&err);
    if (signals >= 0 && set_up(&agent, place, &err))
        for (;;)
            serve_once(&agent, signals);
    dprintf(STDERR_FILENO, AGENT_PROGRAM ": %s\n", err.message);
    return 1;
}
