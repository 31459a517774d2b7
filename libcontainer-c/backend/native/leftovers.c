/* Reads the sandbox's /proc to tell whether the processes that outlive the command are still at work. */
#include "libcontainer-c/backend/native/leftovers.h"

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { IDLE_LOOKS = 25, MAX_NAMES = 5, MAX_STATUS_BYTES = 1 << 16, MAX_TABLE_BYTES = 1 << 20 };

struct leftover {
    const char *pid, *parent, *name;
};

struct census {
    struct arena *arena;
    const struct leftovers *leftovers;
    LIST(struct leftover) processes;
    bool busy;
};

char *proc_status_field(struct arena *arena, const char *status, const char *label)
{
    const char *found = strstr(status, label);
    const char *value = found ? found + strlen(label) : "";

    return arena_strndup(arena, value, strcspn(value, "\t\n"));
}

static void count_thread(struct census *census, const char *pid, const char *thread)
{
    const char *path = arena_format(census->arena, "%s/task/%s/status", pid, thread);
    struct bytes status;
    struct error gone;
    uint64_t user = 0;

    if (!file_read(census->arena, census->leftovers->proc, path, MAX_STATUS_BYTES, &status, &gone) ||
        !number_parse_u64(proc_status_field(census->arena, status.data, "\nUid:\t"), &user) ||
        user == census->leftovers->own_user)
        return;

    const char state = *proc_status_field(census->arena, status.data, "\nState:\t");
    const size_t count = census->processes.count;

    /* R means running, and D waiting for a disk. */
    census->busy |= state == 'R' || state == 'D';
    if (state != 'Z' && (count == 0 || census->processes.items[count - 1].pid != pid))
        LIST_PUSH(census->arena, census->processes,
                  (struct leftover){pid, proc_status_field(census->arena, status.data, "\nPPid:\t"),
                                    proc_status_field(census->arena, status.data, "Name:\t")});
}

static void take_census(struct census *census)
{
    struct arena *arena = census->arena;
    string_list processes = {0};
    string_list threads;
    struct error gone;
    uint64_t pid = 0;

    (void)!directory_list(arena, census->leftovers->proc, ".", LIST_DIRECTORIES, &processes, &gone);
    FOR_EACH (process, processes) {
        const char *tasks = arena_format(arena, "%s/task", *process);

        if (census->busy || !number_parse_u64(*process, &pid) || pid == 1)
            continue;

        /* A process that has just ended may have started another, which this listing missed. So the sandbox
         * counts as busy. */
        if (!directory_list(arena, census->leftovers->proc, tasks, LIST_ALL, &threads, &gone)) {
            census->busy = true;
            continue;
        }
        FOR_EACH (thread, threads)
            count_thread(census, *process, *thread);
    }
}

/* Whether an output pipe is full. A process that sleeps may then only be waiting for the caller to read. */
static bool is_full(int fd)
{
    return poll(&(struct pollfd){fd, POLLOUT, 0}, 1, 0) == 0;
}

/* Returns the listening sockets, each named as a link in /proc/PID/fd names it. The fourth column of each
 * table shows whether a socket listens: it holds the state of a TCP socket, and the flags of a Unix one. */
static string_list list_listeners(const struct census *census)
{
    static const char *const tables[] = {"tcp", "tcp6", "unix"};
    string_list listeners = {0};
    struct bytes text;
    struct error absent;
    char inode[21];

    FOR_EACH_IN_ARRAY (table, tables) {
        const char *path = arena_format(census->arena, "%s/net/%s", census->processes.items[0].pid, *table);

        if (!file_read(census->arena, census->leftovers->proc, path, MAX_TABLE_BYTES, &text, &absent))
            continue;
        for (const char *line; (line = strsep(&text.data, "\n"));)
            if (sscanf(line, "%*s %*s %*s 0A %*s %*s %*s %*s %*s %20s", inode) == 1 ||
                sscanf(line, "%*s %*s %*s 00010000 %*s %*s %20s", inode) == 1)
                LIST_PUSH(census->arena, listeners, arena_format(census->arena, "socket:[%s]", inode));
    }
    return listeners;
}

/* A daemon that guards keys or has changed its user hides its descriptors, so any listener may be its own. */
static bool is_server(const struct census *census, const char *pid, string_list listeners)
{
    const char *directory = arena_format(census->arena, "%s/fd", pid);
    const int proc = census->leftovers->proc;
    string_list descriptors = {0};
    struct error err;

    if (listeners.count > 0 && !directory_list(census->arena, proc, directory, LIST_ALL, &descriptors, &err))
        return err.code == EACCES;
    FOR_EACH (fd, descriptors) {
        char link[32] = "";
        const char *path = arena_format(census->arena, "%s/%s", directory, *fd);

        if (readlinkat(proc, path, link, sizeof link - 1) < 0 ? errno == EACCES
                                                              : strings_contain(listeners, link))
            return true;
    }
    return false;
}

/* Returns the process's topmost ancestor among the leftovers. That ancestor stands for the whole job, such as
 * a server with its wrapper and workers. */
static const struct leftover *job_of(const struct census *census, const struct leftover *process)
{
    for (size_t steps = 0; steps < census->processes.count; steps++) {
        const struct leftover *child = process;

        FOR_EACH (other, census->processes)
            if (text_equal(other->pid, process->parent))
                process = other;
        if (process == child)
            break;
    }
    return process;
}

/* Whether killing the leftovers may lose work. Two kinds lose none: a job that listens, since its clients
 * have all gone, and a lone `sleep`. */
static bool has_unfinished_job(const struct census *census)
{
    const string_list listeners = list_listeners(census);
    string_list servers = {0};

    FOR_EACH (process, census->processes)
        if (is_server(census, process->pid, listeners))
            LIST_PUSH(census->arena, servers, job_of(census, process)->pid);
    FOR_EACH (process, census->processes)
        if (!text_equal(process->name, "sleep") && !strings_contain(servers, job_of(census, process)->pid))
            return true;
    return false;
}

bool leftovers_are_done(struct leftovers *leftovers)
{
    OWNED_ARENA arena = {0};
    struct census census = {.arena = &arena, .leftovers = leftovers};

    take_census(&census);
    if (!census.busy && census.processes.count == 0)
        return true;

    const bool idle = !census.busy && !is_full(leftovers->output) && !is_full(leftovers->errors);
    leftovers->idle_looks = idle ? leftovers->idle_looks + 1 : 0;
    if (leftovers->idle_looks < IDLE_LOOKS)
        return false;

    string_list names = {0};
    FOR_EACH (process, census.processes)
        if (names.count < MAX_NAMES && !strings_contain(names, process->name))
            LIST_PUSH(&arena, names, process->name);

    char *list = strings_join(&arena, names, ", ");
    text_make_printable(list);
    dprintf(leftovers->errors, "runcage: warning: killed what the command left running: %s\n", list);
    leftovers->had_work_left = has_unfinished_job(&census);
    return true;
}
