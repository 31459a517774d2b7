/* The deputy's notes: signals, limits and the terminal's settings. */
#include "cmd/vminit/vminit.h"

#include "libcontainer-c/linux/process.h"

#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* A job leads its group only once it has got that far. */
void job_kill(const struct job *job)
{
    if (job->sandbox.pid > 0 && job->phase <= JOB_STARTED && kill(-job->sandbox.pid, SIGKILL) < 0)
        pidfd_signal(job->sandbox.pidfd, SIGKILL);
}

static void set_newlines(struct guest *guest, const struct job *job, bool translated)
{
    struct termios settings;

    if (!translated && tcgetattr(job->sandbox.terminal, &settings) == 0) {
        settings.c_oflag &= ~(tcflag_t)ONLCR;
        (void)tcsetattr(job->sandbox.terminal, TCSANOW, &settings);
    }
    link_say(&guest->link, FRAME_NOTE, job->id, &(struct job_note){.kind = NOTE_DONE},
             sizeof(struct job_note));
}

/* The host has promised the new limit already, so the container does not go on without it. */
static void change_limit(struct guest *guest, struct job_note note)
{
    struct resources *resources = &guest->first->plan.sandbox.config.resources;
    struct error err;

    if (note.kind == NOTE_PIDS)
        resources->pids = SOME(note.number);
    else
        resources->memory.limit = SOME((int64_t)note.number * NOTE_PAGE_BYTES);
    if (!container_limit(guest, &err))
        job_kill(guest->first);
}

void job_hear_note(struct guest *guest, struct job *job, struct job_note note)
{
    const struct winsize size = {.ws_row = (unsigned short)note.size.height,
                                 .ws_col = (unsigned short)note.size.width};
    struct error gone;

    /* A reaper passes it on to the group. */
    if (note.kind == NOTE_SIGNAL || note.kind == NOTE_SIGNAL_GROUP)
        pidfd_signal(job->sandbox.pidfd, note.number);
    else if (note.kind == NOTE_SIGNAL_ALL)
        (void)!cgroup_signal(&guest->cgroup, note.number, &gone);
    else if (note.kind == NOTE_PIDS || note.kind == NOTE_MEMORY)
        change_limit(guest, note);
    else if (note.kind == NOTE_WINDOW)
        (void)ioctl(job->sandbox.terminal, TIOCSWINSZ, &size);
    else if (note.kind == NOTE_NEWLINES)
        set_newlines(guest, job, note.number);
}
