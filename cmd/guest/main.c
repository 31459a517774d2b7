/* The guest's watch over its jobs. */
#include "cmd/guest/guest.h"

#include "base/clock.h"
#include "base/fd.h"
#include "libcontainer-c/linux/credentials.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READER_PATIENCE_MS = 30000 };

struct guest {
    struct arena arena;
    LIST(struct job) jobs;
    int children;  /* a signalfd */
    int processes; /* our own /proc */
    struct pids_watch pids;
    struct oom_kill last_kill;
};

static void tell_deputy(const struct job *job, struct job_note note)
{
    (void)send(job->line, &note, sizeof note, MSG_NOSIGNAL);
}

/* A job leads its group only once it has got that far. */
static void signal_group(const struct job *job, int signal)
{
    if (!job->drain_until_ms && kill(-job->pid, signal) < 0)
        kill(job->pid, signal);
}

/* A victim that an earlier exec left in the background belongs to no job, so every exec that runs is told. */
static void free_memory(struct guest *guest)
{
    const int64_t earlier_ms = guest->last_kill.settled_ms;
    const struct job *owner =
        memory_kill_largest(guest->processes, guest->jobs.items, guest->jobs.count, &guest->last_kill);
    const bool was_of_no_exec = guest->last_kill.settled_ms != earlier_ms && guest->last_kill.exec == 0;

    FOR_EACH (job, guest->jobs)
        if (job == owner || (was_of_no_exec && !job->first))
            tell_deputy(job, (struct job_note){.kind = NOTE_OUT_OF_MEMORY});
}

static void hear_deputy(struct guest *guest, struct job *job)
{
    struct job_note note;

    if (TEMP_FAILURE_RETRY(read(job->line, &note, sizeof note)) != sizeof note) {
        fd_close(&job->line);
        signal_group(job, SIGKILL);
    } else if ((note.kind == NOTE_SIGNAL && !job->drain_until_ms) || note.kind == NOTE_SIGNAL_ALL) {
        kill(note.kind == NOTE_SIGNAL ? job->pid : -1, note.number);
    } else if (note.kind == NOTE_SIGNAL_GROUP && job->drain_until_ms && job->leftovers.output >= 0) {
        if (note.number == SIGINT || note.number == SIGTERM || note.number == SIGHUP ||
            note.number == SIGQUIT)
            job->status = W_EXITCODE(0, note.number);
    } else if (note.kind == NOTE_SIGNAL_GROUP) {
        signal_group(job, note.number);
    } else if (note.kind == NOTE_PIDS) {
        processes_limit(guest->processes, note.number);
        guest->pids = (struct pids_watch){.limit = note.number};
    } else if (note.kind == NOTE_FREE_MEMORY) {
        free_memory(guest);
    } else if (note.kind == NOTE_WINDOW) {
        terminal_resize(job, note.size);
    } else if (note.kind == NOTE_NEWLINES) {
        terminal_set_newlines(job, note.number);
        tell_deputy(job, (struct job_note){.kind = NOTE_DONE});
    }
}

static void reap(struct guest *guest)
{
    struct signalfd_siginfo caught;
    int status = 0;

    while (read(guest->children, &caught, sizeof caught) > 0)
        continue;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        FOR_EACH (job, guest->jobs) {
            if (job->pid != pid || job->drain_until_ms)
                continue;
            if (!WIFSTOPPED(status)) {
                job->status = status;
                job->drain_until_ms = clock_now_ms() + READER_PATIENCE_MS;
            } else if (WSTOPSIG(status) == SIGTSTP) {
                /* An editor stops itself on Ctrl-Z. Linux ignores that where no shell could continue it. */
                signal_group(job, SIGCONT);
            }
        }
    }
}

/* As the native reaper does. */
static bool awaits_leftovers(const struct guest *guest, struct job *job)
{
    job->leftovers.proc = guest->processes;
    if (job->leftovers.output < 0)
        return false;
    if (job->line >= 0 && WIFEXITED(job->status) && !leftovers_are_done(&job->leftovers, &job->status)) {
        job->drain_until_ms = clock_now_ms() + READER_PATIENCE_MS;
        return true;
    }
    fd_close(&job->leftovers.output);
    fd_close(&job->leftovers.errors);
    return false;
}

/* Returns when it is next due. A reader that has stopped holds up only its own job. */
static int64_t see_dead_jobs_out(struct guest *guest)
{
    int64_t due = NEVER;

    for (size_t i = guest->jobs.count; i-- > 0;) {
        struct job *job = &guest->jobs.items[i];

        if (!job->drain_until_ms)
            continue;
        if (awaits_leftovers(guest, job)) {
            due = MIN(due, clock_now_ms() + LEFTOVERS_INTERVAL_MS);
            continue;
        }
        if (job->line >= 0 && !terminal_drain(job) && clock_now_ms() < job->drain_until_ms) {
            due = MIN(due, job->drain_until_ms);
            continue;
        }
        terminal_close(job);
        tell_deputy(job, (struct job_note){.kind = NOTE_ENDED, .number = job->status});
        fd_close(&job->line);
        *job = guest->jobs.items[--guest->jobs.count];
    }
    return due;
}

static bool take_job(struct guest *guest)
{
    char errand = 0;
    int line = -1;

    if (unix_receive(STDIN_FILENO, &errand, 1, &line) != 1)
        return false;
    if (errand == ERRAND_LIST) {
        process_table_write(guest->processes, GUEST_ID, line);
        fd_close(&line);
        return true;
    }

    struct job job = job_spawn(line);
    job.first = guest->jobs.count == 0;
    if (job.pids > 0)
        guest->pids = (struct pids_watch){.limit = job.pids};
    if (job.pid > 0)
        LIST_PUSH(&guest->arena, guest->jobs, job);
    return true;
}

static void look_at_pids(struct guest *guest)
{
    if (processes_reach_limit(&guest->pids))
        FOR_EACH (job, guest->jobs)
            if (job->pids > 0)
                tell_deputy(job, (struct job_note){.kind = NOTE_OUT_OF_PIDS});
}

static bool serve_once(struct guest *guest)
{
    enum { NEW_JOB, CHILDREN, JOBS, FOR_EACH_JOB = 3 };
    OWNED_ARENA arena = {0};
    const int64_t due = see_dead_jobs_out(guest);
    const size_t count = guest->jobs.count;
    struct pollfd *events = arena_alloc(&arena, JOBS + FOR_EACH_JOB * count, sizeof *events);

    events[NEW_JOB] = (struct pollfd){STDIN_FILENO, POLLIN, 0};
    events[CHILDREN] = (struct pollfd){guest->children, POLLIN, 0};
    for (size_t i = 0; i < count; i++) {
        events[JOBS + FOR_EACH_JOB * i] = (struct pollfd){guest->jobs.items[i].line, POLLIN, 0};
        terminal_interests(&guest->jobs.items[i], &events[JOBS + FOR_EACH_JOB * i + 1]);
    }
    (void)poll(events, JOBS + FOR_EACH_JOB * count, clock_timeout_until(MIN(due, guest->pids.due_ms)));

    /* Before a job that has ended is reaped, since it counts until then. */
    if (events[CHILDREN].revents || clock_now_ms() >= guest->pids.due_ms)
        look_at_pids(guest);
    for (size_t i = 0; i < count; i++) {
        if (events[JOBS + FOR_EACH_JOB * i].revents)
            hear_deputy(guest, &guest->jobs.items[i]);
        terminal_serve(&guest->jobs.items[i], &events[JOBS + FOR_EACH_JOB * i + 1]);
    }
    if (events[CHILDREN].revents)
        reap(guest);
    return !events[NEW_JOB].revents || take_job(guest);
}

static bool settle_in(struct guest *guest, struct error *err)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    guest->children = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    guest->processes = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (guest->children < 0 || guest->processes < 0)
        return fail_errno(err, "prepare to watch processes");

    /* gVisor lets a workload reopen our descriptors through /proc, and these two are runsc's log. */
    return populate_devices(err) && credentials_become_other(GUEST_ID, err) &&
           fd_point_at_null(STDOUT_FILENO, err) && fd_point_at_null(STDERR_FILENO, err);
}

int main(void)
{
    struct guest guest = {0};
    struct error err;

    if (!settle_in(&guest, &err)) {
        dprintf(STDERR_FILENO, GUEST_PROGRAM ": %s\n", err.message);
        return 1;
    }
    while (serve_once(&guest))
        continue;
    arena_free(&guest.arena);
    return 0;
}
