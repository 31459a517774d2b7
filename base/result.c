/* Sends and receives the result of a step as one fixed-size struct. */
#include "base/result.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct result {
    bool ok;
    struct error error;
};

pid_t result_fork(int *results, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_fd_errno(err, "pipe");

    OWNED_FD reader = ends[0];
    OWNED_FD writer = ends[1];
    const pid_t pid = fork();
    *results = fd_take(pid == 0 ? &writer : &reader);
    return pid >= 0 ? pid : fail_fd_errno(err, "fork");
}

bool result_send(int fd, bool ok, const struct error *err)
{
    struct result result = {.ok = ok};

    if (!ok)
        text_format(result.error.message, sizeof result.error.message, "%s", err->message);
    return fd_write_all(fd, &result, sizeof result);
}

bool result_receive(int fd, const char *sender, struct error *err)
{
    struct result result;

    if (TEMP_FAILURE_RETRY(read(fd, &result, sizeof result)) != (ssize_t)sizeof result) {
        fail(err, "%s died", sender);
        err->code = EPIPE;
        return false;
    }
    return result.ok || fail(err, "%.*s", (int)sizeof result.error.message - 1, result.error.message);
}
