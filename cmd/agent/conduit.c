#include "cmd/agent/conduit.h"

#include "base/fd.h"
#include "base/needed.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FROM, TO };
enum { CONDUIT_BYTES = 64 << 10 };

bool conduits_add(struct arena *arena, conduit_list *conduits, const struct process *owner, int *output,
                  struct error *err)
{
    struct stat status;
    int ends[2];

    if (fstat(*output, &status) < 0 || !S_ISFIFO(status.st_mode))
        return true;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "make a pipe for the output");
    (void)fcntl(ends[0], F_SETFL, O_NONBLOCK);
    (void)fcntl(*output, F_SETFL, O_NONBLOCK);
    LIST_PUSH(arena, *conduits, (struct conduit){.from = ends[0], .to = *output, .owner = owner});
    *output = ends[1];
    return true;
}

/* The host's pipe is always watched, so that the workload learns at once that its reader has gone. */
void conduit_interests(const struct conduit *conduit, struct pollfd interests[CONDUIT_EVENTS])
{
    const bool holds_bytes = conduit->start < conduit->end;

    interests[FROM] = (struct pollfd){holds_bytes ? -1 : conduit->from, POLLIN, 0};
    interests[TO] = (struct pollfd){conduit->to, holds_bytes ? POLLOUT : 0, 0};
}

static void end(struct conduit *conduit)
{
    fd_close(&conduit->from);
    fd_close(&conduit->to);
    free(conduit->bytes);
    conduit->bytes = NULL;
    conduit->start = conduit->end = conduit->owed = 0;
}

static void fill(struct conduit *conduit)
{
    if (!conduit->bytes)
        conduit->bytes = needed(malloc(CONDUIT_BYTES));

    const ssize_t got = read(conduit->from, conduit->bytes, CONDUIT_BYTES);
    conduit->start = 0;
    conduit->end = (size_t)MAX(got, 0);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        end(conduit);
}

/* Returns whether any bytes have moved on. */
static bool pass_on(struct conduit *conduit)
{
    if (conduit->from >= 0 && conduit->start == conduit->end)
        fill(conduit);
    if (conduit->start == conduit->end)
        return false;

    const ssize_t put = write(conduit->to, conduit->bytes + conduit->start, conduit->end - conduit->start);
    if (put < 0 && errno != EAGAIN)
        end(conduit);
    if (put <= 0)
        return false;
    conduit->start += (size_t)put;
    conduit->owed -= MIN(conduit->owed, (size_t)put);
    return true;
}

void conduit_serve(struct conduit *conduit, const struct pollfd events[CONDUIT_EVENTS])
{
    if (events[TO].revents & ~POLLOUT)
        end(conduit);
    else if (events[FROM].revents || events[TO].revents)
        (void)pass_on(conduit);
}

static bool drain(struct conduit *conduit)
{
    int waiting = 0;

    if (!conduit->is_marked) {
        (void)ioctl(conduit->from, FIONREAD, &waiting);
        conduit->owed = conduit->end - conduit->start + (size_t)waiting;
        conduit->is_marked = true;
    }
    while (conduit->owed > 0 && pass_on(conduit))
        continue;

    /* The workload can reopen the pipe and read from it, and what it took is no longer owed. */
    if (conduit->owed > 0 && conduit->start < conduit->end)
        return false;
    conduit->owed = 0;

    /* This finds the pipe's end, so that the host does not take the agent for a child that still writes. */
    (void)pass_on(conduit);
    return true;
}

bool conduits_drain(conduit_list conduits, const struct process *owner)
{
    bool delivered = true;

    FOR_EACH (conduit, conduits)
        if (conduit->owner == owner)
            delivered &= drain(conduit);
    return delivered;
}

void conduits_disown(conduit_list conduits, const struct process *owner)
{
    FOR_EACH (conduit, conduits)
        if (conduit->owner == owner)
            conduit->owner = NULL;
}

void conduits_forget_ended(conduit_list *conduits)
{
    for (size_t i = conduits->count; i-- > 0;)
        if (conduits->items[i].from < 0)
            conduits->items[i] = conduits->items[--conduits->count];
}
