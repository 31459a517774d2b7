/* After each look the watch pauses for as long as the remaining room must last, and then sleeps until the
 * kernel reports a write. So an idle sandbox causes no wake-ups, and a nearly full one a look for each write.
 */
#include "libcontainer-c/warden/scratch_watch.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "spec/profile.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/param.h>
#include <sys/statfs.h>
#include <unistd.h>

enum {
    /* More than a workload can write or create. */
    MAX_BYTES_PER_MS = 4 << 20,
    MAX_FILES_PER_MS = 500,

    SHORT_RUN_MS = 500,
    MAX_PAUSE_MS = 1000,
    MAX_EVENT_READS = 256,
    MAX_STALE_LOOKS = 100,
    RELAXED_LOOK_MS = 5,
};

struct room {
    unsigned caps_hit;
    uint64_t free;
    uint64_t lasts_ms; /* the least time in which a tmpfs that is not full yet could fill up */
};

static struct room measure(fd_list tmpfs)
{
    struct room room = {.lasts_ms = MAX_PAUSE_MS};

    FOR_EACH (root, tmpfs) {
        struct statfs status;

        if (fstatfs(*root, &status) < 0)
            continue;
        room.free += status.f_bavail + status.f_ffree;
        if (status.f_bavail > 0)
            room.lasts_ms = MIN(room.lasts_ms, status.f_bavail * (uint64_t)status.f_bsize / MAX_BYTES_PER_MS);
        else if (status.f_blocks > 0)
            room.caps_hit |= 1U << LIMIT_SCRATCH;
        if (status.f_ffree > 0)
            room.lasts_ms = MIN(room.lasts_ms, status.f_ffree / MAX_FILES_PER_MS);
        else if (status.f_files > 0)
            room.caps_hit |= 1U << LIMIT_SCRATCH_FILES;
    }
    return room;
}

unsigned scratch_look(fd_list tmpfs)
{
    return measure(tmpfs).caps_hit;
}

/* A workload that keeps writing without using more room must not keep the warden busy. */
static unsigned look_and_pause(struct scratch_watch *watch, fd_list tmpfs, int64_t now)
{
    const struct room room = measure(tmpfs);

    watch->stale_looks = room.free < watch->least_free ? 0 : MIN(watch->stale_looks + 1, MAX_STALE_LOOKS);
    watch->least_free = MIN(watch->least_free, room.free);
    watch->state = SCRATCH_PAUSED;
    watch->looked_ms = now;
    watch->resume_ms =
        now + MAX((int64_t)room.lasts_ms, watch->stale_looks < MAX_STALE_LOOKS ? 0 : RELAXED_LOOK_MS);
    return room.caps_hit;
}

/* With FAN_REPORT_FID an event holds no file open, so it cannot keep a deleted file's room in use. */
static bool listen_for_writes(struct scratch_watch *watch, fd_list tmpfs)
{
    watch->writes = fanotify_init(FAN_CLASS_NOTIF | FAN_REPORT_FID | FAN_CLOEXEC | FAN_NONBLOCK, O_RDONLY);
    if (watch->writes < 0)
        return false;
    FOR_EACH (root, tmpfs)
        if (fanotify_mark(watch->writes, FAN_MARK_ADD | FAN_MARK_FILESYSTEM,
                          FAN_MODIFY | FAN_CREATE | FAN_ONDIR, *root, ".") < 0)
            return false;
    return true;
}

/* To close a fanotify group takes about 10 ms, so a short run with plenty of room is looked at on a timer in
 * its place. */
static unsigned look_without_events(struct scratch_watch *watch, fd_list tmpfs, int64_t now)
{
    const unsigned caps_hit = look_and_pause(watch, tmpfs, now);

    if (watch->resume_ms > now && now < watch->started_ms + SHORT_RUN_MS)
        return caps_hit;
    if (listen_for_writes(watch, tmpfs))
        return caps_hit | look_and_pause(watch, tmpfs, now);
    log_debug("watch scratch for writes: %s", strerror(errno));
    scratch_watch_close(watch);
    return caps_hit;
}

void scratch_watch_start(struct scratch_watch *watch, fd_list tmpfs)
{
    watch->started_ms = clock_now_ms();
    watch->least_free = UINT64_MAX;
    if (tmpfs.count > 0)
        look_and_pause(watch, tmpfs, watch->started_ms);
}

int scratch_watch_fd(const struct scratch_watch *watch)
{
    return watch->state == SCRATCH_LISTENING ? watch->writes : -1;
}

int64_t scratch_watch_deadline(const struct scratch_watch *watch)
{
    return watch->state == SCRATCH_PAUSED ? watch->resume_ms : NEVER;
}

unsigned scratch_watch_serve(struct scratch_watch *watch, fd_list tmpfs, bool written)
{
    const int64_t now = clock_now_ms();
    const bool resumes = now >= scratch_watch_deadline(watch);

    if (written) {
        /* A workload could make events as fast as they are read, and so keep the warden from its clock. */
        char events[4096];
        for (int i = 0; i < MAX_EVENT_READS && read(watch->writes, events, sizeof events) > 0; i++)
            continue;
        return look_and_pause(watch, tmpfs, now);
    }

    if (resumes && watch->writes < 0)
        return look_without_events(watch, tmpfs, now);
    if (resumes)
        watch->state = SCRATCH_LISTENING;

    /* Not every write is reported, but a workload tends to complain of a refused one before it cleans up. */
    if (now < watch->looked_ms + RELAXED_LOOK_MS)
        return 0;
    watch->looked_ms = now;
    return scratch_look(tmpfs);
}

void scratch_watch_close(struct scratch_watch *watch)
{
    watch->state = SCRATCH_UNWATCHED;
    fd_close(&watch->writes);
}
