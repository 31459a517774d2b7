#include "libcontainer-c/warden/network_wait.h"

#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

/* However a run ended, the gateway gets at least this long to deliver its last bytes, which may need a round
 * trip. */
enum { GRACE_MS = 1000 };

/* The wait ends on a hang-up too, and on the SIGURG by which `kill` and `delete` say that they have acted. */
#define INTERRUPTIONS (STOP_SIGNALS | SIGNAL_BIT(SIGHUP))

static enum departure await_delivery(struct warden *warden, int supervisor, bool is_stopped)
{
    enum { SUPERVISOR, SIGNALS, CANCEL, WATCHED };
    const uint64_t wall_time = warden->plan->limits[LIMIT_WALL_TIME];
    const int64_t grace_ms = clock_now_ms() + GRACE_MS;
    const int64_t wall_ms = wall_time == NO_LIMIT || warden->started_ms == NEVER
                                ? NEVER
                                : warden->started_ms + (int64_t)wall_time;

    for (;;) {
        const int64_t deadline_ms = is_stopped ? grace_ms : MAX(grace_ms, wall_ms);
        struct pollfd events[WATCHED] = {
            [SUPERVISOR] = {.fd = supervisor, .events = POLLIN},
            [SIGNALS] = {.fd = warden->signals, .events = POLLIN},
            [CANCEL] = {.fd = is_stopped ? -1 : warden->egress.cancel, .events = POLLIN},
        };

        (void)poll(events, WATCHED, clock_timeout_until(deadline_ms));
        if (events[SUPERVISOR].revents)
            return MEMBER_DELIVERS;
        if (clock_now_ms() >= deadline_ms)
            return is_stopped ? MEMBER_INTERRUPTED : MEMBER_OUT_OF_TIME;
        if (events[CANCEL].revents || (events[SIGNALS].revents && (signals_read(warden->signals) &
                                                                   (INTERRUPTIONS | SIGNAL_BIT(SIGURG)))))
            is_stopped = true;
    }
}

void warden_leave_network(struct warden *warden, bool was_stopped, struct outcome *outcome)
{
    const int supervisor = egress_start_leaving(&warden->egress);

    if (supervisor < 0)
        return;

    /* On a raw terminal, Ctrl-C would be a byte that nobody reads. */
    if (warden->relay.restores_outer)
        (void)tcsetattr(STDIN_FILENO, TCSANOW, &warden->relay.outer_settings);
    was_stopped |= signals_contain(INTERRUPTIONS, (int)outcome->exit_code.value - 128);
    egress_leave(&warden->egress, await_delivery(warden, supervisor, was_stopped), outcome);
}
