/* Starting the disk watcher, and hearing its verdict. */
#include "libcontainer-c/warden/disk_watcher.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/unix_message.h"
#include "libcontainer-c/linux/freezer_lock.h"
#include "libcontainer-c/linux/process.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The receipt waits no longer than this for a last count. */
enum { LAST_COUNT_MS = 1000 };

/* The warden's other work waits no longer than this for an answer. */
enum { ANSWER_MS = 500 };

/* A workload that was ended for a cap is past it when it is restarted. It may run so that it can clean up,
 * but only within the slack, or each restart would add to the overshoot. */
static bool set_caps(struct disk_watcher *watcher, const uint64_t limits[LIMITS], struct error *err)
{
    for (enum disk_resource resource = 0; resource < DISK_RESOURCES; resource++) {
        const enum limit limit = disk_limit(resource);
        const int64_t cap = limits[limit] < NO_DISK_CAP ? (int64_t)limits[limit] : NO_DISK_CAP;
        const int64_t found = watcher->places->usage.of[resource];

        watcher->cap.of[resource] = cap;
        watcher->ceiling.of[resource] = found > cap ? found + disk_room_to_clean_up.of[resource] : cap;
        watcher->floor_ceiling.of[resource] = NO_DISK_CAP;
        if (found > cap + disk_half_slack(watcher, resource))
            return fail(
                err,
                "the container's layer and volumes already hold %" PRId64 "%s, and %s is %s: raise the "
                "limit, or copy out what you need and remove the container",
                resource == DISK_BYTES ? found >> 20 : found, resource == DISK_BYTES ? "MiB" : " files",
                limit_key(limit)->name, limit_format(limit, limits[limit]).text);
    }
    return true;
}

static bool let_go(struct arena *arena, const struct disk_watcher *watcher, struct error *err)
{
    fd_list kept = {0};

    LIST_PUSH(arena, kept, watcher->channel);
    LIST_PUSH(arena, kept, watcher->freezer_lock);
    LIST_PUSH(arena, kept, log_descriptor());
    FOR_EACH (place, watcher->places->list)
        LIST_PUSH(arena, kept, place->fd);
    return process_become_helper("runcage-disk", kept.items, kept.count, err);
}

static _Noreturn void become_watcher(struct arena *arena, struct disk_watcher *watcher)
{
    const struct cgroup *cgroup = watcher->search->cgroup;
    struct error err;

    /* The watcher has a process group of its own, so that it lives to thaw the cgroup if the caller kills the
     * warden's group. */
    if (setpgid(0, 0) < 0 || !let_go(arena, watcher, &err))
        _exit(1);
    fd_limit_raise();

    /* While the watcher waits for a CPU, the workload can write past its cap. Only root may raise its
     * priority in these two ways. */
    (void)setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    if (!cpu_alarm_open(arena, cgroup, &watcher->alarm, &err))
        log_debug("%s", err.message);
    if (send(watcher->channel, "", 1, MSG_NOSIGNAL) < 0)
        _exit(1);

    disk_watcher_run(watcher);
    disk_watcher_tell(watcher, true);
    if (watcher->verdict.limit != LIMITS &&
        !(cgroup_kill(cgroup, &err) && freezer_give_back(watcher->freezer_lock, cgroup, &err)))
        log_debug("%s", err.message);
    _exit(0);
}

static bool fork_watcher(struct arena *arena, struct disk_watcher *watcher, struct disk_watch *watch,
                         struct error *err)
{
    OWNED_FD wardens = -1;
    OWNED_FD watchers = -1;

    if (!unix_pair(SOCK_SEQPACKET, &wardens, &watchers, err))
        return false;
    watcher->channel = watchers;

    const pid_t pid = fork();
    if (pid == 0)
        become_watcher(arena, watcher);
    watch->pidfd = pid < 0 ? -1 : pidfd_for(pid);
    if (watch->pidfd < 0)
        return fail_errno(err, "start the disk watcher");
    watch->channel = fd_take(&wardens);
    return true;
}

bool disk_watch_begin(struct disk_watch *watch, const struct sandbox_plan *plan,
                      const struct layer_facts *layer, const struct handles *handles,
                      const struct cgroup *cgroup, int state_directory, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_DISK_PLACES places = {0};
    OWNED_FD lock = freezer_lock_create(state_directory, err);
    struct unlinked_search search = {.cgroup = cgroup,
                                     .overlay = plan->writes_to_layer || plan->lasting,
                                     .own_sockets = plan->backend == BACKEND_NATIVE};
    struct disk_watcher watcher = {.places = &places,
                                   .search = &search,
                                   .freezer_lock = lock,
                                   .verdict.limit = LIMITS,
                                   .lasting = plan->lasting};

    if (lock < 0 || !disk_places_open(&arena, plan, layer, handles, &places, err) ||
        !disk_gauge_open(&arena, &places, cgroup, &watcher.gauge, err))
        return fail_within(err, "limits.scratch and limits.scratchFiles cannot be applied");
    FOR_EACH (disk, watcher.gauge.disks)
        LIST_PUSH(&arena, search.devices, disk->device);
    return set_caps(&watcher, plan->limits, err) && fork_watcher(&arena, &watcher, watch, err);
}

bool disk_watch_await(const struct disk_watch *watch, struct error *err)
{
    return watch->channel < 0 || TEMP_FAILURE_RETRY(recv(watch->channel, &(char){0}, 1, 0)) == 1 ||
           fail(err, "the disk watcher died");
}

bool disk_watch_hear(struct disk_watch *watch)
{
    struct disk_news news;
    ssize_t length;

    /* If the workload never started, the byte that says that the watcher is ready comes first. */
    while ((length = recv(watch->channel, &news, sizeof news, MSG_DONTWAIT)) > 0) {
        if (length != sizeof news)
            continue;
        if (news.state.overruns != watch->state.overruns)
            watch->overrun_ms = clock_now_ms();
        watch->state = news.state;
        watch->verdict = news.verdict;
        watch->heard_last = news.is_last;
    }
    return length < 0 && errno == EAGAIN && !watch->heard_last;
}

/* While one question is unanswered, the next is not waited for. */
void disk_watch_ask(struct disk_watch *watch, enum disk_question question)
{
    const int64_t deadline_ms = clock_now_ms() + ANSWER_MS;
    struct pollfd answer = {.fd = watch->channel, .events = POLLIN};

    watch->said_at_rest = false;
    if (watch->channel < 0 ||
        send(watch->channel, &(char){(char)question}, 1, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ||
        watch->questions++ != watch->state.answers)
        return;
    while (watch->state.answers != watch->questions &&
           poll(&answer, 1, clock_timeout_until(deadline_ms)) > 0 && disk_watch_hear(watch))
        continue;
}

/* The end of a rest must never be lost. A rest is announced only while the channel has room for more, and any
 * later message ends it. */
void disk_watch_set_at_rest(struct disk_watch *watch, bool at_rest)
{
    const char notice = at_rest ? DISK_AT_REST : DISK_AT_WORK;
    struct pollfd room = {.fd = watch->channel, .events = POLLOUT};

    if (watch->channel >= 0 && at_rest != watch->said_at_rest && (!at_rest || poll(&room, 1, 0) > 0) &&
        send(watch->channel, &notice, 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1)
        watch->said_at_rest = at_rest;
}

void disk_watch_end(struct disk_watch *watch)
{
    OWNED_FD pidfd = fd_take(&watch->pidfd);

    if (watch->channel < 0)
        return;
    (void)shutdown(watch->channel, SHUT_WR);

    const bool exited = pidfd_await(pidfd, clock_now_ms() + LAST_COUNT_MS);
    if (!exited && pidfd_signal(pidfd, SIGKILL))
        (void)pidfd_await(pidfd, clock_now_ms() + LAST_COUNT_MS);
    (void)waitid(P_PIDFD, (id_t)pidfd, &(siginfo_t){0}, WEXITED | WNOHANG);
    disk_watch_hear(watch);
    if (exited && !watch->heard_last)
        watch->verdict =
            (struct disk_verdict){LIMIT_SCRATCH, "scratch could not be measured: its watcher died"};
    fd_close(&watch->channel);
}
