/* Builds the alarm from perf counters that send SIGIO when they overflow. */
#include "libcontainer-c/linux/cpu_alarm.h"

#include "base/fd.h"
#include "libcontainer-c/linux/cgroup_files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* perf counts a cgroup's time per CPU, so each CPU needs its own counter. No buffer is mapped, so an overflow
 * records no sample and only sends the signal. */
static bool open_counters(struct arena *arena, int directory, struct cpu_alarm *alarm)
{
    const long cpus = sysconf(_SC_NPROCESSORS_CONF);
    const struct perf_event_attr clock = {
        .size = sizeof clock,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)(CPU_ALARM_NS / cpus),
        .disabled = true,
    };

    for (long cpu = 0; cpu < cpus; cpu++) {
        OWNED_FD counter = (int)syscall(SYS_perf_event_open, &clock, directory, cpu, -1,
                                        PERF_FLAG_PID_CGROUP | PERF_FLAG_FD_CLOEXEC);

        if (counter < 0 && errno == ENODEV)
            continue; /* The CPU is offline. */
        if (counter < 0 || fcntl(counter, F_SETOWN, getpid()) < 0 || fcntl(counter, F_SETFL, O_ASYNC) < 0)
            return false;
        LIST_PUSH(arena, alarm->counters, fd_take(&counter));
    }
    return alarm->counters.count > 0;
}

bool cpu_alarm_open(struct arena *arena, const struct cgroup *cgroup, struct cpu_alarm *alarm,
                    struct error *err)
{
    /* The perf_event controller is in the v2 tree unless the host mounts a v1 hierarchy for it. */
    const struct cgroup_directory *in_v1 = cgroup_directory_of(cgroup, "perf_event");
    const struct cgroup_directory *directory = in_v1 ? in_v1 : cgroup_directory_of(cgroup, "");
    sigset_t sigio;

    *alarm = (struct cpu_alarm){.fd = -1};
    if (!directory)
        return fail(err, "the host has no perf_event cgroup controller");
    sigemptyset(&sigio);
    sigaddset(&sigio, SIGIO);
    sigprocmask(SIG_BLOCK, &sigio, NULL);

    OWNED_FD cgroup_fd = open(directory->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cgroup_fd >= 0 && open_counters(arena, cgroup_fd, alarm))
        alarm->fd = signalfd(-1, &sigio, SFD_CLOEXEC | SFD_NONBLOCK);
    return alarm->fd >= 0 || fail_errno(err, "count the CPU time of %s", directory->path);
}

bool cpu_alarm_set(const struct cpu_alarm *alarm)
{
    if (alarm->fd < 0)
        return false;
    FOR_EACH (counter, alarm->counters)
        if (ioctl(*counter, PERF_EVENT_IOC_ENABLE, 0) < 0)
            return false;
    return true;
}

void cpu_alarm_clear(const struct cpu_alarm *alarm)
{
    struct signalfd_siginfo signal;

    FOR_EACH (counter, alarm->counters)
        (void)ioctl(*counter, PERF_EVENT_IOC_DISABLE, 0);
    while (read(alarm->fd, &signal, sizeof signal) > 0)
        continue;
}
