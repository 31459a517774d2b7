/* Blocking writes to descriptors that may be non-blocking, and a stdout that uses them. */
#include "base/output.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

/* stdio remembers that a write failed, but not why. */
static int stdout_errno;

bool output_write(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        const ssize_t written = write(fd, (const char *)bytes + done, length - done);

        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            (void)poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static ssize_t write_stdout(void *cookie, const char *bytes, size_t length)
{
    (void)cookie;
    if (output_write(STDOUT_FILENO, bytes, length))
        return (ssize_t)length;
    stdout_errno = errno;
    return 0;
}

bool output_open(struct error *err)
{
    FILE *waiting = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_stdout});

    if (!waiting)
        return fail_errno(err, "open stdout");
    if (isatty(STDOUT_FILENO))
        setlinebuf(waiting);
    stdout = waiting;
    return true;
}

bool output_flush(struct error *err)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    errno = stdout_errno ? stdout_errno : errno;
    return fail_errno(err, "write to stdout");
}
