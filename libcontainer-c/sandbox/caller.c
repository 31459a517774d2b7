/* What `create`, `run` and `exec` owe their caller: standard I/O, a terminal, a pid. */
#include "libcontainer-c/sandbox/lifecycle.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool check_io_options(const struct io_options *io, bool terminal, struct error *err)
{
    if (io->detach && terminal && !io->console_socket)
        return fail(err, "cannot allocate tty if runcage will detach without setting console socket");
    if (io->console_socket && !(io->detach && terminal))
        return fail(err, "cannot use console socket if runcage will not detach or allocate tty");
    return true;
}

bool spawn_with_relay(struct launch *launch, struct warden *warden, const struct io_options *io,
                      struct error *err)
{
    const struct relay_caller caller = {io->stdio, io->console_socket, io->detach};

    warden->notices = launch->plan->process.notices;

    const bool spawned =
        relay_open(warden->arena, &warden->relay, launch->plan, caller, launch->stdio, err) &&
        backend_spawn(launch, warden->child, err);

    FOR_EACH_IN_ARRAY (fd, launch->stdio)
        fd_close(fd);
    return spawned;
}

/* An engine that asks for a terminal shows its user nothing else. Nobody reads that terminal yet, so a line
 * that it has no room for is left to the receipt. */
void give_notices(const struct warden *warden, bool caller_has_left)
{
    FOR_EACH (notice, warden->notices) {
        char *text = arena_strdup(warden->arena, *notice);

        text_make_printable(text);
        if (warden->relay.for_engine)
            dprintf(warden->relay.outer, "runcage: warning: %s\r\n", text);
        else if (caller_has_left)
            dprintf(STDERR_FILENO, "runcage: warning: %s\n", text);
        if (caller_has_left || !warden->relay.for_engine)
            log_notice("%s", text);
    }
}

/* The pid is the workload's and not the warden's, because engines join the container's namespaces by it. */
bool hand_to_caller(struct warden *warden, const struct io_options *io, const char *kind, struct error *err)
{
    struct backend_child *sandbox = warden->child;
    const char *digits = arena_format(warden->arena, "%d", sandbox->pid);

    if (!relay_take_terminal(&warden->relay, &sandbox->terminal, warden->plan->enforced, err))
        return false;

    /* podman attaches only between `create` and `start`, and would miss what was written before. */
    if (!io->detach || !text_equal(kind, "standard"))
        give_notices(warden, false);
    return (!io->pidfd_socket || unix_deliver(io->pidfd_socket, kind, strlen(kind), sandbox->pidfd, err)) &&
           (!io->pid_file || file_replace(AT_FDCWD, io->pid_file, digits, strlen(digits), 0644, err));
}
