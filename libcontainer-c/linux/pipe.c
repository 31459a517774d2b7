/* Peeks into pipes, and measures how much of one has been read. */
#include "libcontainer-c/linux/pipe.h"

#include "base/fd.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Pipes have no MSG_PEEK. tee copies without consuming, but only into another pipe, so a temporary one is
 * used. */
ssize_t pipe_peek(int pipe, char *buffer, size_t size)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;

    OWNED_FD copy_out = ends[0];
    OWNED_FD copy_in = ends[1];
    const ssize_t copied = tee(pipe, copy_in, size, SPLICE_F_NONBLOCK);

    /* If the writer uses packet mode (O_DIRECT), each read returns only one packet. */
    for (ssize_t done = 0, got; done < copied; done += got)
        if ((got = read(copy_out, buffer + done, (size_t)(copied - done))) < 0)
            return -1;
    return copied;
}

bool pipe_signal_reads(int pipe)
{
    return fcntl(pipe, F_SETOWN, getpid()) == 0 && fcntl(pipe, F_SETFL, O_NONBLOCK | O_ASYNC) == 0;
}

/* The pipe can hold more than `written` if its reader has also written to it. */
size_t pipe_count_read(int pipe, size_t written)
{
    int unread = 0;

    if (written == 0 || ioctl(pipe, FIONREAD, &unread) < 0 || (size_t)unread >= written)
        return 0;
    return written - (size_t)unread;
}
