/* Sends and receives the result of a step as one fixed-size struct. */
#include "base/result.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <unistd.h>

struct result {
    bool ok;
    struct error error;
};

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
