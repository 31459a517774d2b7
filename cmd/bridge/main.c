/* The bridge's watch. */
#include "cmd/bridge/bridge.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A guest that does not read is not read either, so it cannot make the queue grow. */
enum { MAX_BACKLOG_BYTES = 1 << 20 };

enum { ERRANDS, LINK, JOBS };
enum { LINE, CHANNEL, FIRST_FLOW, FOR_EACH_JOB = FIRST_FLOW + FLOWS };

static void list_interests(const struct bridge *bridge, struct pollfd *events)
{
    const size_t backlog = link_backlog(&bridge->link);

    events[ERRANDS] = (struct pollfd){bridge->greeted ? STDIN_FILENO : -1, POLLIN, 0};
    events[LINK] = (struct pollfd){
        BRIDGE_LINK, (short)((backlog > 0 ? POLLOUT : 0) | (backlog < MAX_BACKLOG_BYTES ? POLLIN : 0)), 0};
    events += JOBS;
    FOR_EACH (job, bridge->jobs) {
        events[LINE] = (struct pollfd){job->line, POLLIN, 0};
        events[CHANNEL] = (struct pollfd){job->channel, POLLIN, 0};
        for (size_t i = 0; i < FLOWS; i++)
            events[FIRST_FLOW + i] = flow_interest(&job->flows[i]);
        events += FOR_EACH_JOB;
    }
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0;
}

/* Notes first, so that a limit that was ordered before the start comes before it. */
static void serve_job(struct bridge *bridge, struct job *job, const struct pollfd events[FOR_EACH_JOB])
{
    while ((events[LINE].revents || events[CHANNEL].revents) && is_readable(job->line))
        bridge_hear_line(bridge, job);
    if (events[CHANNEL].revents)
        bridge_hear_channel(bridge, job);
    for (size_t i = 0; i < FLOWS; i++)
        if (events[FIRST_FLOW + i].revents)
            flow_serve(&job->flows[i], &bridge->link);
}

static bool hear_guest(struct bridge *bridge)
{
    struct error err;

    if (!link_receive(&bridge->link))
        return false;
    if (bridge_hear_guest(bridge, &err))
        return true;
    dprintf(STDERR_FILENO, "%s\n", err.message);
    exit(BRIDGE_HEARD_NONSENSE);
}

static bool serve_once(struct bridge *bridge)
{
    OWNED_ARENA arena = {0};
    const size_t count = bridge->jobs.count;
    struct pollfd *events = arena_alloc(&arena, JOBS + FOR_EACH_JOB * count, sizeof *events);

    list_interests(bridge, events);
    (void)poll(events, JOBS + FOR_EACH_JOB * count, -1);
    for (size_t i = 0; i < count; i++)
        serve_job(bridge, &bridge->jobs.items[i], &events[JOBS + FOR_EACH_JOB * i]);
    if (((events[LINK].revents & ~POLLOUT) && !hear_guest(bridge)) ||
        (events[ERRANDS].revents && !bridge_take_errand(bridge, STDIN_FILENO)))
        return false;
    bridge_drop_finished_jobs(bridge);
    return link_flush(&bridge->link);
}

int main(void)
{
    static struct bridge bridge = {.link.fd = BRIDGE_LINK};

    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    close(BRIDGE_BINARY);
    if (fcntl(BRIDGE_LINK, F_SETFL, O_NONBLOCK) < 0 || prctl(PR_SET_NAME, BRIDGE_PROGRAM, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0) {
        dprintf(STDERR_FILENO, BRIDGE_PROGRAM " is for runcage to start\n");
        return 1;
    }
    while (serve_once(&bridge))
        continue;
    return 0;
}
