/* What `create`, `run` and `exec` owe their caller: standard I/O, a terminal, a pid. */
#include "libcontainer-c/sandbox/internal.h"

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

/* An engine that asks for a terminal shows its user nothing else. Nobody reads that terminal yet, so a line
 * that it has no room for is left to the receipt. */
void give_notices(const struct process *process, bool caller_has_left)
{
    const struct warden *warden = &process->warden;

    FOR_EACH (notice, process->plan->notices) {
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
bool hand_to_caller(struct process *process, struct error *err)
{
    const struct io_options *io = process->io;
    const char *digits = arena_format(process->warden.arena, "%d", process->child.pid);
    const char *kind = process->is_init ? "standard" : "setns"; /* runc's words */

    if (!relay_take_terminal(&process->warden.relay, &process->child.terminal,
                             process->sandbox->plan->enforced, err))
        return false;

    /* podman attaches only between `create` and `start`, and would miss what was written before. */
    if (!io->detach || !process->is_init)
        give_notices(process, false);
    return (!io->pidfd_socket ||
            unix_deliver(io->pidfd_socket, kind, strlen(kind), process->child.pidfd, err)) &&
           (!io->pid_file || file_replace(AT_FDCWD, io->pid_file, digits, strlen(digits), 0644, err));
}
