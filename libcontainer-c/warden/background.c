#include "libcontainer-c/warden/background.h"

#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/linux/credentials.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* An engine waits for the streams to close too: containerd does so for two seconds more. */
enum { DETACHED_GRACE_MS = 1000, FOREGROUND_GRACE_MS = 2000 };

/* The CPU time spent on discarding counts against no limit, so the relay rests between reads, and a fast
 * writer has to wait. */
enum { DISCARD_REST_MS = 20 };

static string_list warn_of_discarding(struct arena *arena, const void *subject)
{
    string_list lines = {0};

    (void)subject;
    LIST_PUSH(arena, lines,
              "runcage: warning: a background process still holds stdout or stderr, and what it writes there "
              "from now on is discarded");
    return lines;
}

/* A caller in the foreground may be reading until end-of-file, so its descriptors are not kept. */
static struct stream copy_stream(const struct relay *relay, const struct stream *stream)
{
    return stream_between(relay->arena, fcntl(stream->from, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                          relay->detached ? fcntl(stream->to, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                          : open("/dev/null", O_WRONLY | O_CLOEXEC));
}

/* A terminal hangs up when its session's leader ends, so nothing is kept of one. */
struct background background_await(struct warden *warden)
{
    struct relay *relay = &warden->relay;
    struct background background = {.streams = {NO_STREAM, NO_STREAM, NO_STREAM}};
    const int64_t deadline = clock_now_ms() + (relay->detached ? DETACHED_GRACE_MS : FOREGROUND_GRACE_MS);

    if (warden->started_ms == NEVER || relay_await_writers(relay, warden->signals, deadline) ||
        relay->over_cap || relay->master >= 0)
        return background;
    for (int which = STREAM_OUTPUT; which < STREAMS; which++)
        if (relay->streams[which].from >= 0)
            background.streams[which] = copy_stream(relay, &relay->streams[which]);
    background.is_writing = true;
    relay->continues = relay->detached;
    if (!relay->detached)
        relay->remarks.lines = warn_of_discarding;
    return background;
}

/* Any other descriptor that stayed open would keep the caller waiting. */
static bool let_go(const struct background *background, int container, struct error *err)
{
    const struct stream *output = &background->streams[STREAM_OUTPUT];
    const struct stream *errors = &background->streams[STREAM_ERRORS];
    const int kept[] = {output->from, output->to, errors->from, errors->to, container, log_descriptor()};
    sigset_t stopping;

    sigemptyset(&stopping);
    sigaddset(&stopping, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &stopping, NULL);
    log_leave_stderr();
    return fd_close_all_but(kept, COUNT_OF(kept), err) && fd_point_at_null(STDIN_FILENO, err) &&
           fd_point_at_null(STDOUT_FILENO, err) && fd_point_at_null(STDERR_FILENO, err) &&
           ((setsid() >= 0 && chdir("/") == 0 && prctl(PR_SET_NAME, "runcage-relay", 0, 0, 0) == 0) ||
            fail_errno(err, "detach"));
}

/* The count towards the output cap and the search for secrets go on from where the warden left them. Neither
 * applies to what is discarded. */
static struct relay continue_relay(const struct relay *wardens, const struct background *background)
{
    struct relay relay = NO_RELAY;

    relay.arena = wardens->arena;
    relay.cap = wardens->detached ? wardens->cap : NO_LIMIT;
    relay.counted = wardens->counted;
    relay.secrets = wardens->detached ? wardens->secrets : (granted_list){0};
    relay.gives_up = true;
    for (int which = STREAM_OUTPUT; which < STREAMS; which++) {
        relay.streams[which] = background->streams[which];
        relay.redactors[which] = wardens->redactors[which];
        relay.watches_reader[which] = true;
    }
    return relay;
}

static void relay_until_end(struct relay *relay, int container, bool discards)
{
    struct pollfd events[RELAY_INTERESTS + 1] = {[RELAY_INTERESTS] = {.fd = container, .events = POLLIN}};

    while ((relay->streams[STREAM_OUTPUT].from >= 0 || relay->streams[STREAM_ERRORS].from >= 0) &&
           !relay->over_cap && !events[RELAY_INTERESTS].revents) {
        relay_interests(relay, events);
        if (poll(events, COUNT_OF(events), -1) > 0)
            relay_serve(relay, events);
        if (discards)
            (void)poll(&events[RELAY_INTERESTS], 1, DISCARD_REST_MS);
    }
}

static _Noreturn void keep_reading(const struct background *background, const struct warden *parent,
                                   const struct provenance *provenance)
{
    struct warden warden = NEW_WARDEN(parent->arena, parent->plan, parent->cgroup, parent->child);
    struct outcome outcome = {.ending = ENDING_EXITED};
    const bool discards = !parent->relay.detached;
    struct error err;

    /* A relay that delivers may have a loss to record, in an audit log that another user owns. */
    if (!let_go(background, parent->container, &err) || (discards && !credentials_drop_capabilities(&err))) {
        log_warning("the relay for background processes: %s", err.message);
        _exit(1);
    }
    warden.relay = continue_relay(&parent->relay, background);
    relay_until_end(&warden.relay, parent->container, discards);
    relay_collect(&warden.relay, &outcome);
    if (outcome.losses.count > 0 && !audit_incomplete(provenance, outcome.losses, &err))
        log_warning("%s", err.message);
    warden_finish(&warden, provenance, &outcome);
    _exit(0);
}

void background_keep_reading(struct background *background, const struct warden *warden,
                             const struct provenance *provenance)
{
    if (background->is_writing && warden->container >= 0 && !warden->relay.over_cap) {
        const pid_t pid = fork();

        if (pid == 0)
            keep_reading(background, warden, provenance);
        if (pid < 0)
            log_warning("no process could be started to read what background processes write");
    }
    FOR_EACH_IN_ARRAY (stream, background->streams)
        stream_close(stream);
}
