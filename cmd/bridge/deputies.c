/* What comes from the deputies. */
#include "cmd/bridge/bridge.h"

#include "base/fd.h"
#include "libcontainer-c/backend/deputy/guest_protocol.h"
#include "libcontainer-c/linux/unix_socket.h"
#include "libcontainer-c/protocol/messages.h"

#include <unistd.h>

static bool send_file(struct bridge *bridge, enum frame_kind kind, uint32_t job, int file)
{
    OWNED_ARENA arena = {0};
    struct bytes whole;
    struct error unread;

    if (!file_read_fd(&arena, file, "a job", SIZE_MAX / 16, &whole, &unread))
        return false;
    link_send_whole(&bridge->link, kind, job, whole);
    return true;
}

/* A job that cannot be had is left without a line, and is dropped. Its deputy sees that line end. */
static void read_job(struct bridge *bridge, struct job *job, int fds[JOB_DESCRIPTORS])
{
    bool whole = true;

    for (int i = 0; whole && i < JOB_DESCRIPTORS; i++)
        whole = unix_receive(job->line, &(char){0}, 1, &fds[i]) == 1 && fds[i] >= 0;

    OWNED_FD order = fds[JOB_ORDER];
    job->channel = fds[JOB_CHANNEL];
    if (whole && send_file(bridge, FRAME_ORDER, job->id, order))
        return;
    fd_close(&job->line);
    fd_close(&fds[JOB_OUTPUT]);
}

bool bridge_take_errand(struct bridge *bridge, int errands)
{
    struct job job = {.id = ++bridge->last_id, .line = -1, .channel = -1};
    int fds[JOB_DESCRIPTORS] = {-1, -1, -1, -1, -1};
    char errand = 0;

    if (unix_receive(errands, &errand, 1, &job.line) != 1)
        return false;
    if (errand == ERRAND_LIST) {
        fds[JOB_OUTPUT] = fd_take(&job.line);
        link_say(&bridge->link, FRAME_LIST, job.id, NULL, 0);
    } else {
        read_job(bridge, &job, fds);
    }
    job.flows[STDIN_FILENO] = flow_sending(fds[JOB_INPUT], job.id, STDIN_FILENO);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        job.flows[stream] = flow_receiving(&job.arena, fds[JOB_INPUT + stream], job.id, stream);
    LIST_PUSH(&bridge->arena, bridge->jobs, job);
    return true;
}

void bridge_hear_line(struct bridge *bridge, struct job *job)
{
    struct job_note note;

    if (read(job->line, &note, sizeof note) == sizeof note) {
        link_say(&bridge->link, FRAME_NOTE, job->id, &note, sizeof note);
        return;
    }
    fd_close(&job->line);
    flows_close(job->flows);
}

void bridge_hear_channel(struct bridge *bridge, struct job *job)
{
    struct message message;
    struct error gone;
    OWNED_FD command = -1;
    const bool heard = message_receive(job->channel, &message, &command, &gone);

    if (heard && message.kind == MESSAGE_START)
        link_say(&bridge->link, FRAME_START, job->id, NULL, 0);
    else if (!heard || message.kind != MESSAGE_COMMAND || !send_file(bridge, FRAME_COMMAND, job->id, command))
        fd_close(&job->channel);
}

void bridge_drop_finished_jobs(struct bridge *bridge)
{
    for (size_t i = bridge->jobs.count; i-- > 0;) {
        struct job *job = &bridge->jobs.items[i];

        if (job->line >= 0 || job->flows[STDOUT_FILENO].fd >= 0)
            continue;
        link_say(&bridge->link, FRAME_DROP, job->id, NULL, 0);
        fd_close(&job->channel);
        flows_close(job->flows);
        arena_free(&job->arena);
        *job = bridge->jobs.items[--bridge->jobs.count];
    }
}
