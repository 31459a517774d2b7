/* All the processes inside, as the guest's own /proc shows them. */
#include "cmd/guest/guest.h"

#include "base/fd.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_LIMIT_ROUNDS = 100, MOST_COMMAND_BYTES = 1 << 20, SHOWN_COMMAND_BYTES = 512 };

static pid_list list(struct arena *arena, int proc)
{
    string_list names = {0};
    pid_list pids = {0};
    struct error unlisted;
    uint64_t pid = 0;

    if (folder_list(arena, proc, ".", LIST_ALL, &names, &unlisted))
        FOR_EACH (name, names)
            if (number_parse_u64(*name, &pid) && (pid_t)pid != getpid())
                LIST_PUSH(arena, pids, (pid_t)pid);
    return pids;
}

/* A process may fork before its turn, so the round is repeated until it changes nothing. */
void processes_limit(int proc, int32_t pids)
{
    const rlim_t most = pids < 0 ? RLIM_INFINITY : (rlim_t)pids;
    bool changed = true;

    for (int round = 0; changed && round < MOST_LIMIT_ROUNDS; round++) {
        OWNED_ARENA arena = {0};
        const pid_list all = list(&arena, proc);
        struct rlimit old;

        changed = false;
        FOR_EACH (pid, all)
            if (prlimit(*pid, RLIMIT_NPROC, NULL, &old) == 0 && old.rlim_max > most)
                changed |=
                    prlimit(*pid, RLIMIT_NPROC, &(struct rlimit){MIN(old.rlim_cur, most), most}, NULL) == 0;
    }
}

static const char *status_field(struct arena *arena, const char *status, const char *label)
{
    const char *found = strstr(status, label);
    const char *value = found ? found + strlen(label) : "?";

    return arena_strndup(arena, value, strcspn(value, "\t\n"));
}

static void describe(int proc, pid_t pid, int out)
{
    OWNED_ARENA arena = {0};
    struct bytes status;
    struct bytes command = {arena_strdup(&arena, ""), 0};
    struct error gone;

    if (!file_read(&arena, proc, arena_format(&arena, "%d/status", pid), 1 << 16, &status, &gone))
        return;
    if (file_read(&arena, proc, arena_format(&arena, "%d/cmdline", pid), MOST_COMMAND_BYTES, &command, &gone))
        for (size_t i = 0; i + 1 < command.length; i++)
            if (command.data[i] == '\0' || command.data[i] == '\n')
                command.data[i] = ' ';
    if (!strstr(status.data, arena_format(&arena, "\nUid:\t%d\t", GUEST_ID)))
        dprintf(out, "%-10s %6d %6s %.*s\n", status_field(&arena, status.data, "\nUid:\t"), pid,
                status_field(&arena, status.data, "\nPPid:\t"), SHOWN_COMMAND_BYTES, command.data);
}

void processes_describe(int proc, int out)
{
    OWNED_ARENA arena = {0};
    const pid_list all = list(&arena, proc);

    dprintf(out, "%-10s %6s %6s %s\n", "UID", "PID", "PPID", "CMD");
    FOR_EACH (pid, all)
        describe(proc, *pid, out);
}
