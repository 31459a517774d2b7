/* The choice of a process to kill when the sandbox nears its memory cap. It follows the kernel's. */
#include "cmd/guest/guest.h"

#include "base/clock.h"
#include "base/file.h"

#include <signal.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum { SETTLING_MS = 100, MAX_ANCESTORS = 64 };

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum { STAT_STATE = 3, STAT_PARENT = 4, STAT_GROUP = 5, STAT_SESSION = 6, STAT_RESIDENT_PAGES = 24 };

struct process_stat {
    pid_t pid, parent, group, session;
    uint64_t resident_bytes;
};

/* All but `pid` is 0 for a process that is gone. */
static struct process_stat read_stat(int proc, pid_t pid)
{
    OWNED_ARENA arena = {0};
    uint64_t fields[STAT_RESIDENT_PAGES + 1] = {0};
    struct bytes text;
    struct error gone;
    char *rest = file_read(&arena, proc, arena_format(&arena, "%d/stat", pid), 1 << 16, &text, &gone)
                     ? strrchr(text.data, ')')
                     : NULL;

    for (size_t field = STAT_STATE - 1; rest && field < COUNT_OF(fields); field++)
        if (!number_parse_u64(strsep(&rest, " "), &fields[field]))
            fields[field] = 0;
    return (struct process_stat){pid, (pid_t)fields[STAT_PARENT], (pid_t)fields[STAT_GROUP],
                                 (pid_t)fields[STAT_SESSION],
                                 fields[STAT_RESIDENT_PAGES] * (uint64_t)getpagesize()};
}

static bool is_led_by(const struct process_stat *process, const struct job *job)
{
    return process->pid == job->pid || process->group == job->pid || process->session == job->pid;
}

/* An orphan's parent is the container's init, so a group or a session says more than a parent does. */
static const struct job *find_owner(int proc, struct process_stat process, const struct job *jobs,
                                    size_t count)
{
    for (int step = 0; step < MAX_ANCESTORS && process.parent > 0; step++) {
        for (size_t i = 0; i < count; i++)
            if (is_led_by(&process, &jobs[i]))
                return &jobs[i];
        process = read_stat(proc, process.parent);
    }
    return NULL;
}

static struct process_stat choose_victim(int proc, const struct job *init)
{
    OWNED_ARENA arena = {0};
    const pid_list all = process_table_pids(&arena, proc);
    struct sysinfo machine = {0};
    struct process_stat victim = {0};
    uint64_t highest = 0;

    (void)sysinfo(&machine);
    FOR_EACH (pid, all) {
        const struct process_stat process = read_stat(proc, *pid);
        const uint64_t bias = init && is_led_by(&process, init)
                                  ? 0
                                  : machine.totalram * machine.mem_unit / 1000 * OOM_EXEC_BIAS;

        if (*pid != getpid() && process.resident_bytes > 0 && process.resident_bytes + bias > highest) {
            highest = process.resident_bytes + bias;
            victim = process;
        }
    }
    return victim;
}

const struct job *memory_kill_largest(int proc, const struct job *jobs, size_t count, struct oom_kill *last)
{
    const struct job *init = NULL;

    for (size_t i = 0; i < count; i++)
        if (jobs[i].first)
            init = &jobs[i];

    const struct process_stat victim = choose_victim(proc, init);
    const struct job *owner = find_owner(proc, victim, jobs, count);
    const pid_t exec = owner && owner != init ? owner->pid : 0;

    /* An order that comes right after a kill may be about the same victim, and no bystander is to die of it.
     * But a command such as `make -j` has several processes that grow at once. */
    if (clock_now_ms() < last->settled_ms && (exec == 0 || exec != last->exec))
        return NULL;
    if (victim.pid == 0 || kill(victim.pid, SIGKILL) < 0)
        return NULL;
    *last = (struct oom_kill){exec, clock_now_ms() + SETTLING_MS};
    return owner;
}
