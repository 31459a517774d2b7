/* NOTIFY_SOCKET: a plain container tells the service manager, through us, that it is ready. As in runc, the
 * container is given a socket of ours, and nothing but readiness is passed on. */
#include "libcontainer-c/sandbox/lifecycle.h"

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

bool notify_add_to_plan(struct execution *execution, struct error *err)
{
    struct admission *admission = &execution->admission;
    struct config *config = &admission->verdict.plan.sandbox.config;
    const struct container *container = &execution->container;
    struct mount mount = {
        .destination = PLACE_INSIDE, .type = "bind", .fact = admission->handles.sources.count};

    if (!execution->options->request.notify_socket || admission->verdict.plan.sandbox.enforced)
        return true;

    OWNED_FD directory = mkdirat(container->directory, NOTIFY_DIRECTORY, 0755) < 0
                             ? -1
                             : openat(container->directory, NOTIFY_DIRECTORY, O_PATH | O_CLOEXEC);
    mount.source = directory < 0 ? NULL : fd_path(container->arena, directory);
    if (!mount.source)
        return fail_errno(err, "make a folder for NOTIFY_SOCKET");
    mount_options_add(container->arena, &mount.options, "bind,ro,nosuid,nodev,noexec");
    LIST_PUSH(container->arena, admission->handles.sources, fd_take(&directory));
    LIST_PUSH(container->arena, config->mounts, mount);
    LIST_PUSH(container->arena, admission->verdict.plan.process.granted_env,
              "NOTIFY_SOCKET=" PLACE_INSIDE "/notify.sock");
    return true;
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
