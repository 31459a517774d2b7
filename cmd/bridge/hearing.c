/* What comes from the guest, all of which is hostile. It can reach only the jobs that a deputy has sent, in
 * messages of a fixed size, and the deputy judges whether each is due. */
#include "cmd/bridge/bridge.h"

#include "base/fd.h"
#include "libcontainer-c/backend/deputy/guest_protocol.h"
#include "libcontainer-c/protocol/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { WIDEST_PIPE_BYTES = 1 << 20 };

static bool hear_greeting(struct bridge *bridge, const struct frame *frame, struct error *err)
{
    struct timespec now;

    if (frame->header.kind != FRAME_HELLO || frame->header.length != strlen(LINK_GREETING) ||
        memcmp(frame->payload, LINK_GREETING, frame->header.length) != 0)
        return fail(
            err,
            "the guest's init is of another release than runcage: make its image again (microvm.initrd)");
    bridge->greeted = true;
    clock_gettime(CLOCK_REALTIME, &now);
    link_say(&bridge->link, FRAME_TIME, 0, &(int64_t){now.tv_sec * 1000000000 + now.tv_nsec},
             sizeof(int64_t));
    return true;
}

/* An honest guest says too little to fill a socket. A deputy that is gone is noticed by its line. */
static bool pass_on(int fd, const struct frame *frame, size_t size)
{
    return frame->header.length == size &&
           (send(fd, frame->payload, size, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 || errno != EAGAIN);
}

/* The end is told only after the output, and must not wait for a reader who has stopped. */
static void make_room_for_the_rest(const struct job *job)
{
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        (void)fcntl(job->flows[stream].fd, F_SETPIPE_SZ, WIDEST_PIPE_BYTES);
}

static bool hear_for_job(struct bridge *bridge, struct job *job, const struct frame *frame)
{
    switch (frame->header.kind) {
    case FRAME_MESSAGE:
        return pass_on(job->channel, frame, sizeof(struct message));
    case FRAME_NOTE:
        return pass_on(job->line, frame, sizeof(struct job_note));
    case FRAME_HANG_UP:
        fd_close(&job->channel);
        return true;
    case FRAME_DEAD:
        make_room_for_the_rest(job);
        return true;
    default:
        return flows_hear(job->flows, frame, &bridge->link);
    }
}

/* A frame may have been under way when its job was dropped. */
static bool hear_frame(struct bridge *bridge, const struct frame *frame)
{
    FOR_EACH (job, bridge->jobs)
        if (job->id == frame->header.job)
            return hear_for_job(bridge, job, frame);
    return frame->header.job > 0 && frame->header.job <= bridge->last_id;
}

bool bridge_hear_guest(struct bridge *bridge, struct error *err)
{
    struct frame frame;
    enum link_result result;

    while ((result = link_take(&bridge->link, &frame)) == LINK_FRAME) {
        if (!bridge->greeted) {
            if (!hear_greeting(bridge, &frame, err))
                return false;
        } else if (!hear_frame(bridge, &frame)) {
            return fail(err, "the guest sent a frame of kind %u out of turn", frame.header.kind);
        }
    }
    return result == LINK_EMPTY || fail(err, "the guest sent a frame that is too long");
}
