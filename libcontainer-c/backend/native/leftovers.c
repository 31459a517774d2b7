#include "libcontainer-c/backend/native/leftovers.h"

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

enum { IDLE_LOOKS = 25, MAX_NAMES = 5, MAX_STATUS_BYTES = 1 << 16 };

struct census {
    struct arena *arena;
    const struct leftovers *leftovers;
    string_list names;
    bool busy;
};

static char *field_of(struct arena *arena, const char *status, const char *label)
{
    const char *found = strstr(status, label);
    const char *value = found ? found + strlen(label) : "";

    return arena_strndup(arena, value, strcspn(value, "\t\n"));
}

static void count_thread(struct census *census, const char *path, bool is_first)
{
    struct bytes status;
    struct error gone;
    uint64_t user = 0;

    if (!file_read(census->arena, census->leftovers->proc, path, MAX_STATUS_BYTES, &status, &gone) ||
        !number_parse_u64(field_of(census->arena, status.data, "\nUid:\t"), &user) ||
        user == census->leftovers->own_user)
        return;

    const char state = *field_of(census->arena, status.data, "\nState:\t");
    const char *name = field_of(census->arena, status.data, "Name:\t");

    /* Running, or waiting for a disk. */
    census->busy |= state == 'R' || state == 'D';
    if ((is_first || census->names.count == 0) && state != 'Z' && census->names.count < MAX_NAMES &&
        !strings_contain(census->names, name))
        LIST_PUSH(census->arena, census->names, name);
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

        /* One that has just ended may have started another, which the list does not have. */
        if (!directory_list(arena, census->leftovers->proc, tasks, LIST_ALL, &threads, &gone)) {
            census->busy = true;
            continue;
        }
        FOR_EACH (thread, threads)
            count_thread(census, arena_format(arena, "%s/%s/status", tasks, *thread),
                         text_equal(*thread, *process));
    }
}

/* A process that sleeps may only be waiting for the caller to read its output. */
static bool is_full(int fd)
{
    return poll(&(struct pollfd){fd, POLLOUT, 0}, 1, 0) == 0;
}

bool leftovers_are_done(struct leftovers *leftovers)
{
    OWNED_ARENA arena = {0};
    struct census census = {.arena = &arena, .leftovers = leftovers};

    take_census(&census);
    if (!census.busy && census.names.count == 0)
        return true;

    const bool idle = !census.busy && !is_full(leftovers->output) && !is_full(leftovers->errors);
    leftovers->idle_looks = idle ? leftovers->idle_looks + 1 : 0;
    if (leftovers->idle_looks < IDLE_LOOKS)
        return false;

    char *names = strings_join(&arena, census.names, ", ");
    text_make_printable(names);
    dprintf(leftovers->errors, "runcage: warning: killed what the command left running: %s\n", names);
    return true;
}
