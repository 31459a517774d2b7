#include "libcontainer-c/session/server/source.h"

#include "base/fd.h"
#include "base/needed.h"

/* This fails only if the kernel is out of memory, and ends the warden as any other allocation would. */
void source_watch(int epoll, struct source *source, uint32_t events)
{
    const int change = !source->events ? EPOLL_CTL_ADD : events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL;
    struct epoll_event event = {.events = events, .data.ptr = source};

    if (source->fd < 0 || events == source->events)
        return;
    needed(epoll_ctl(epoll, change, source->fd, &event) == 0 ? source : NULL);
    source->events = events;
}

/* Closing alone would leave it watched while a child that was just forked still has a copy. */
void source_close(int epoll, struct source *source)
{
    source_watch(epoll, source, 0);
    fd_close(&source->fd);
}
