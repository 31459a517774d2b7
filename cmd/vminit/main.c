/* The watch over the link and the jobs. */
#include "cmd/vminit/vminit.h"

#include "base/clock.h"
#include "base/fd.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* What its two pipes can hold. More is from a child that it left behind. */
enum { MAX_DRAINED_BYTES = 2 << 20 };

enum { DELIVERY_CHECK_MS = 10, GRACE_MS = 2000 };

enum { LINK, CHILDREN, ALARMS, JOBS = ALARMS + 2 };
enum { CHANNEL, FIRST_FLOW, FOR_EACH_JOB = FIRST_FLOW + FLOWS };

/* The pieces that have come of an order or a command. */
struct assembly {
    struct arena arena;
    struct bytes whole;
    size_t capacity;
};

static void assemble(struct assembly *assembly, const struct frame *frame)
{
    struct bytes *whole = &assembly->whole;

    if (!whole->data || whole->length + frame->header.length > assembly->capacity) {
        assembly->capacity = 2 * whole->length + MAX_FRAME_BYTES;

        char *room = arena_alloc(&assembly->arena, assembly->capacity, 1);
        whole->data = whole->data ? memcpy(room, whole->data, whole->length) : room;
    }
    memcpy(whole->data + whole->length, frame->payload, frame->header.length);
    whole->length += frame->header.length;
}

static struct job *add_job(struct guest *guest, uint32_t id)
{
    struct arena arena = {0};
    struct job *job = arena_alloc(&arena, 1, sizeof *job);

    *job = (struct job){.arena = arena, .id = id, .sandbox = NO_CHILD, .peer = -1};
    job->flows[STDIN_FILENO] = flow_receiving(&job->arena, -1, id, STDIN_FILENO);
    job->flows[STDOUT_FILENO] = job->flows[STDERR_FILENO] = flow_sending(-1, id, 0);
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the list holds pointers, since a job points into itself */
    LIST_PUSH(&guest->arena, guest->jobs, job);
    return job;
}

static void drop_job(struct guest *guest, struct job **place)
{
    struct job *job = *place;
    struct arena arena = job->arena;

    job_kill(job);
    flows_close(job->flows);
    fd_close(&job->sandbox.terminal);
    fd_close(&job->peer);
    fd_close(&job->sandbox.channel);
    fd_close(&job->sandbox.pidfd);
    *place = guest->jobs.items[--guest->jobs.count];
    if (job != guest->first)
        arena_free(&arena);
}

/* The end of a terminal's input is its hanging up. */
static void hear_for_flow(struct guest *guest, struct job *job, const struct frame *frame)
{
    (void)!flows_hear(job->flows, frame, &guest->link);
    if (frame->header.kind == FRAME_END && job->sandbox.terminal >= 0) {
        flows_close(job->flows);
        fd_close(&job->sandbox.terminal);
    }
}

static void hear_for_job(struct guest *guest, struct job **place, const struct frame *frame,
                         struct bytes whole)
{
    struct job_note note;

    if (frame->header.kind == FRAME_COMMAND)
        job_command(guest, *place, whole);
    else if (frame->header.kind == FRAME_START)
        job_start(*place);
    else if (frame->header.kind == FRAME_DROP)
        drop_job(guest, place);
    else if (frame->header.kind != FRAME_NOTE)
        hear_for_flow(guest, *place, frame);
    else if (frame_holds(frame, &note, sizeof note))
        job_hear_note(guest, *place, note);
}

static void hear_frame(struct guest *guest, const struct frame *frame, struct bytes whole)
{
    int64_t ns = 0;

    if (frame->header.kind == FRAME_TIME && frame_holds(frame, &ns, sizeof ns)) {
        (void)clock_settime(CLOCK_REALTIME, &(struct timespec){ns / 1000000000, ns % 1000000000});
    } else if (frame->header.kind == FRAME_ORDER) {
        job_spawn(guest, add_job(guest, frame->header.job), whole);
    } else if (frame->header.kind == FRAME_LIST) {
        job_list_processes(guest, add_job(guest, frame->header.job));
    } else {
        FOR_EACH (job, guest->jobs)
            if ((*job)->id == frame->header.job)
                hear_for_job(guest, job, frame, whole);
    }
}

static bool hear_host(struct guest *guest)
{
    static struct assembly assembly;
    struct frame frame;

    if (!link_receive(&guest->link))
        return false;
    while (link_take(&guest->link, &frame) == LINK_FRAME) {
        if (frame.header.kind == FRAME_PIECE) {
            assemble(&assembly, &frame);
            continue;
        }
        hear_frame(guest, &frame, assembly.whole);
        arena_free(&assembly.arena);
        assembly = (struct assembly){0};
    }
    return true;
}

/* A reaper exits where its command was killed, and says by which signal. */
static int commands_status(struct job *job, int status)
{
    struct exit_report word;
    struct error err;

    return backend_exit_report(&job->sandbox, &word, &err) && word.signal != 0 ? word.signal : status;
}

static void reap(struct guest *guest, int children)
{
    struct signalfd_siginfo caught;
    int status = 0;

    while (read(children, &caught, sizeof caught) > 0)
        continue;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        FOR_EACH (place, guest->jobs) {
            struct job *job = *place;

            if (job->sandbox.pid != pid || job->phase > JOB_STARTED)
                continue;
            if (job->phase == JOB_STARTED && job->sandbox.channel >= 0)
                job_hear_start_result(guest, job);
            job->status = commands_status(job, status);
            job->phase = JOB_DEAD;
            if (job != guest->first && job->sandbox.terminal < 0)
                job->grace_until_ms = clock_now_ms() + GRACE_MS;
            link_say(&guest->link, FRAME_DEAD, job->id, NULL, 0);
        }
    }
}

/* A daemon that has kept an exec's output would die of SIGPIPE if nobody read it. */
static void discard_rest(int output)
{
    struct error err;
    char discarded[4096];

    if (output < 0 || fork() != 0)
        return;
    if (fd_close_from(STDERR_FILENO + 1, output, &err) && fcntl(output, F_SETFL, 0) == 0)
        while (read(output, discarded, sizeof discarded) > 0)
            continue;
    _exit(0);
}

/* Its end is told only once the host has passed on all that it wrote. */
static void see_out(struct guest *guest, struct job *job)
{
    bool delivered = true;

    job->has_grace = clock_now_ms() < job->grace_until_ms;
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        struct flow *flow = &job->flows[stream];

        while (flow_interest(flow).fd >= 0) {
            const size_t moved = flow_serve(flow, &guest->link);

            if (job->has_grace)
                break;
            job->drained += moved;
            if (moved > 0 && job->drained <= MAX_DRAINED_BYTES)
                continue;
            if (job->grace_until_ms)
                discard_rest(flow->fd);
            flow_end(flow, &guest->link);
        }
        delivered &= flow->fd < 0 && flow->held == 0;
    }
    if (!delivered || (job == guest->first && network_is_delivering(guest)))
        return;
    container_report_caps(guest);
    link_say(&guest->link, FRAME_NOTE, job->id, &(struct job_note){.kind = NOTE_ENDED, .number = job->status},
             sizeof(struct job_note));
    job->phase = JOB_REPORTED;
}

static void list_interests(const struct guest *guest, int children, struct pollfd *events)
{
    events[LINK] =
        (struct pollfd){guest->link.fd, link_backlog(&guest->link) > 0 ? POLLIN | POLLOUT : POLLIN, 0};
    events[CHILDREN] = (struct pollfd){children, POLLIN, 0};
    memcpy(&events[ALARMS], guest->alarms, sizeof guest->alarms);
    events += JOBS;
    FOR_EACH (job, guest->jobs) {
        events[CHANNEL] =
            (struct pollfd){(*job)->phase == JOB_STARTED ? (*job)->sandbox.channel : -1, POLLIN, 0};
        for (size_t i = 0; i < FLOWS; i++)
            events[FIRST_FLOW + i] = flow_interest(&(*job)->flows[i]);
        events += FOR_EACH_JOB;
    }
}

static void serve_job(struct guest *guest, struct job *job, const struct pollfd events[FOR_EACH_JOB])
{
    if (events[CHANNEL].revents)
        job_hear_start_result(guest, job);
    for (size_t i = 0; i < FLOWS; i++)
        if (events[FIRST_FLOW + i].revents && (job->phase != JOB_DEAD || i == STDIN_FILENO))
            flow_serve(&job->flows[i], &guest->link);
}

static int time_to_wait(const struct guest *guest)
{
    int64_t due = guest->is_delivering ? clock_now_ms() + DELIVERY_CHECK_MS : NEVER;

    FOR_EACH (job, guest->jobs)
        if ((*job)->phase == JOB_DEAD && (*job)->has_grace)
            due = MIN(due, (*job)->grace_until_ms);
    return clock_timeout_until(due);
}

static bool serve_once(struct guest *guest, int children)
{
    OWNED_ARENA arena = {0};
    const size_t count = guest->jobs.count;
    struct pollfd *events = arena_alloc(&arena, JOBS + FOR_EACH_JOB * count, sizeof *events);

    list_interests(guest, children, events);
    (void)poll(events, JOBS + FOR_EACH_JOB * count, time_to_wait(guest));
    if (events[ALARMS].revents || events[ALARMS + 1].revents)
        container_report_caps(guest);
    for (size_t i = 0; i < count; i++)
        serve_job(guest, guest->jobs.items[i], &events[JOBS + FOR_EACH_JOB * i]);
    if (events[CHILDREN].revents)
        reap(guest, children);
    if ((events[LINK].revents & ~POLLOUT) && !hear_host(guest))
        return false;
    FOR_EACH (job, guest->jobs) {
        flow_tell_reads(&(*job)->flows[STDIN_FILENO], &guest->link);
        if ((*job)->phase == JOB_DEAD)
            see_out(guest, *job);
    }
    return link_flush(&guest->link);
}

/* When it returns, the kernel panics and the machine stops. */
int main(void)
{
    static struct guest guest = {.alarms = {{.fd = -1}, {.fd = -1}}};
    struct error err = {.message = "it is for a microVM's kernel to start"};
    sigset_t held;

    guest.link.fd = getpid() == 1 ? boot(&err) : -1;
    if (guest.link.fd < 0) {
        dprintf(STDERR_FILENO, "runcage-vminit: %s\n", err.message);
        return 1;
    }
    sigemptyset(&held);
    sigaddset(&held, SIGCHLD);
    sigaddset(&held, SIGIO);
    sigprocmask(SIG_BLOCK, &held, NULL);

    OWNED_FD children = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
    link_say(&guest.link, FRAME_HELLO, 0, LINK_GREETING, strlen(LINK_GREETING));
    while (children >= 0 && serve_once(&guest, children))
        continue;
    return 1;
}
