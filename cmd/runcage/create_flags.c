#include "cmd/runcage/create_flags.h"

#include "base/number.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

bool preserved_fds_from(const char *text, unsigned before, unsigned *count, struct error *err)
{
    uint64_t preserved = 0;

    if (text && (!number_parse_u64(text, &preserved) || preserved > INT16_MAX))
        return fail(err, "invalid value \"%s\" for flag -preserve-fds", text);
    *count = (unsigned)preserved;

    /* A gap would be filled by one of the runtime's own descriptors, which are all close-on-exec. */
    for (int fd = STDERR_FILENO + 1; fd <= STDERR_FILENO + (int)(before + *count); fd++)
        if (fcntl(fd, F_GETFD) != 0)
            return fail(err, "descriptor %d is to be passed on, but is not open", fd);
    return true;
}

const char *notify_socket_from_environment(void)
{
    const char *path = getenv("NOTIFY_SOCKET");

    return text_is_empty(path) ? NULL : path;
}

/* Socket activation names the process that it is meant for, so that it is not inherited by mistake. */
static unsigned listen_fds_from_environment(void)
{
    const char *pid = getenv("LISTEN_PID");
    const char *count = getenv("LISTEN_FDS");
    uint64_t number = 0;

    if (!pid || !count || !number_parse_u64(pid, &number) || number != (uint64_t)getpid())
        return 0;
    return number_parse_u64(count, &number) && number <= INT16_MAX ? (unsigned)number : 0;
}

bool create_options_from(const struct call *call, struct create_options *options, struct error *err)
{
    const struct create_flags *flags = call->flags;
    struct request *request = &options->request;

    *options = flags->options;
    options->id = call->operands.items[0];
    options->bundle = options->bundle ? options->bundle : ".";
    options->listen_fd_names = getenv("LISTEN_FDNAMES");
    request->listen_fds = listen_fds_from_environment();
    request->notify_socket = notify_socket_from_environment();
    return preserved_fds_from(flags->preserve_fds, request->listen_fds, &request->preserved_fds, err);
}
