/* NOTIFY_SOCKET: a plain container tells the service manager, through us, that it is ready. As in runc, the
 * container is given a socket of ours, and nothing but readiness is passed on. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PLACE_INSIDE "/run/notify"

static bool is_wanted(const struct sandbox *sandbox)
{
    return sandbox->options->request.notify_socket && !sandbox->plan->enforced;
}

/* The source lies in the container's state directory, which does not exist yet, so its handle is left empty.
 */
void notify_add_to_plan(struct sandbox *sandbox)
{
    const struct container *container = &sandbox->container;
    struct arena *arena = container->arena;
    struct plan *plan = &sandbox->admission.verdict.plan;
    fd_list *sources = &sandbox->admission.handles.sources;
    struct mount mount = {.destination = PLACE_INSIDE, .type = "bind", .fact = sources->count};

    if (!is_wanted(sandbox))
        return;
    mount.source = runtime_absolute(
        arena, arena_format(arena, "%s/%s/" NOTIFY_DIRECTORY, container->root, container->id));
    mount_options_add(arena, &mount.options, "bind,ro,nosuid,nodev,noexec");
    LIST_PUSH(arena, *sources, -1);
    LIST_PUSH(arena, plan->sandbox.config.mounts, mount);
    LIST_PUSH(arena, plan->process.granted_env, "NOTIFY_SOCKET=" PLACE_INSIDE "/notify.sock");
}

bool notify_make_directory(struct process *init, struct error *err)
{
    const int state = init->sandbox->container.directory;
    const fd_list sources = init->sandbox->admission.handles.sources;

    if (!is_wanted(init->sandbox))
        return true;
    if (mkdirat(state, NOTIFY_DIRECTORY, 0755) == 0)
        sources.items[sources.count - 1] = openat(state, NOTIFY_DIRECTORY, O_PATH | O_CLOEXEC);
    return sources.items[sources.count - 1] >= 0 || fail_errno(err, "make a directory for NOTIFY_SOCKET");
}

bool notify_listen(const struct container *container, const char *managers_socket, int *listener,
                   struct error *err)
{
    if (!managers_socket || faccessat(container->directory, NOTIFY_DIRECTORY, F_OK, 0) < 0)
        return true;
    *listener = unix_listen(container->directory, NOTIFY_SOCKET_FILE, SOCK_DGRAM, err);
    return *listener >= 0 && (fchmodat(container->directory, NOTIFY_SOCKET_FILE, 0777, 0) == 0 ||
                              fail_errno(err, "open NOTIFY_SOCKET to the container"));
}

static void tell_manager(const char *path, const char *message)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    OWNED_FD fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    text_format(address.sun_path, sizeof address.sun_path, "%s", path);

    const socklen_t length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(address.sun_path));
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    if (sendto(fd, message, strlen(message), 0, (struct sockaddr *)&address, length) < 0)
        log_warning("could not pass readiness on to %s", path);
}

bool notify_pass_on(int listener, const char *managers_socket, int64_t main_pid)
{
    char message[4096] = "";
    char *rest = recv(listener, message, sizeof message - 1, MSG_DONTWAIT) > 0 ? message : NULL;

    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (!text_equal(line, "READY=1"))
            continue;
        text_format(message, sizeof message, "READY=1\nMAINPID=%" PRId64 "\n", main_pid);
        tell_manager(managers_socket, message);
        return true;
    }
    return false;
}
