/* The table that `ps` shows, from a /proc inside the sandbox. */
#include "cmd/agent/agent.h"

#include "libcontainer-c/backend/native/leftovers.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_COMMAND_BYTES = 1 << 20, SHOWN_COMMAND_BYTES = 512 };

pid_list process_table_pids(struct arena *arena, int proc)
{
    string_list names = {0};
    pid_list pids = {0};
    struct error unlisted;
    uint64_t pid = 0;

    if (directory_list(arena, proc, ".", LIST_ALL, &names, &unlisted))
        FOR_EACH (name, names)
            if (number_parse_u64(*name, &pid))
                LIST_PUSH(arena, pids, (pid_t)pid);
    return pids;
}

static void describe(int proc, pid_t pid, uint32_t hidden, int out)
{
    OWNED_ARENA arena = {0};
    struct bytes status;
    struct bytes command = {arena_strdup(&arena, ""), 0};
    struct error gone;

    if (!file_read(&arena, proc, arena_format(&arena, "%d/status", pid), 1 << 16, &status, &gone))
        return;
    if (file_read(&arena, proc, arena_format(&arena, "%d/cmdline", pid), MAX_COMMAND_BYTES, &command, &gone))
        for (size_t i = 0; i + 1 < command.length; i++)
            if (command.data[i] == '\0' || command.data[i] == '\n')
                command.data[i] = ' ';
    if (!strstr(status.data, arena_format(&arena, "\nUid:\t%u\t", hidden)))
        dprintf(out, "%-10s %6d %6s %.*s\n", proc_status_field(&arena, status.data, "\nUid:\t"), pid,
                proc_status_field(&arena, status.data, "\nPPid:\t"), SHOWN_COMMAND_BYTES, command.data);
}

void process_table_write(int proc, uint32_t hidden, int out)
{
    OWNED_ARENA arena = {0};
    const pid_list all = process_table_pids(&arena, proc);

    dprintf(out, "%-10s %6s %6s %s\n", "UID", "PID", "PPID", "CMD");
    FOR_EACH (pid, all)
        describe(proc, *pid, hidden, out);
}
