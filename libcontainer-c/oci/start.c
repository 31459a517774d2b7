/* `start`: asks the warden, and then runs the poststart hooks. */
#include "libcontainer-c/oci/oci.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/result.h"
#include "hooks/hooks.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <unistd.h>

static bool check_startable(const struct container *container, struct error *err)
{
    const enum status status = container_status(container);

    if (status == STATUS_STOPPED)
        return fail(err, "cannot start a container that has stopped");
    if (status == STATUS_RUNNING)
        return fail(err, "cannot start an already running container");
    return status == STATUS_CREATED ||
           fail(err, "cannot start a container in the %s state", name_of(status_names, (int)status));
}

static bool ask_warden(struct container *container, struct error *err)
{
    OWNED_FD warden = unix_connect(container->directory, START_SOCKET, err);
    struct error since;

    if (warden >= 0 && result_receive(warden, "the container's warden", err))
        return true;

    /* Another `start` or a `kill` may have been quicker. A start that failed has said why. */
    if ((warden < 0 || err->code != 0) &&
        (!store_reload(container, &since) || !check_startable(container, &since)))
        *err = since;
    return false;
}

static void await_readiness(const struct container *container, int notices, const char *managers_socket)
{
    OWNED_FD init = notices < 0 ? -1 : process_open(container->record.init);
    struct pollfd watched[] = {{.fd = notices, .events = POLLIN}, {.fd = init, .events = POLLIN}};

    while (notices >= 0 && poll(watched, COUNT_OF(watched), init < 0 ? 0 : -1) > 0 && watched[0].revents)
        if (notify_pass_on(notices, managers_socket, container->record.init.pid))
            return;
}

bool container_start(const struct runtime *runtime, const char *id, const char *notify_socket,
                     struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_CONTAINER container = CONTAINER(&arena, runtime_root(&arena, runtime), id);
    OWNED_FD notices = -1;
    struct error unkilled;

    if (!store_open(&container, err) || !check_startable(&container, err) ||
        !notify_listen(&container, notify_socket, &notices, err) || !ask_warden(&container, err))
        return false;

    const struct state state = store_state(&container, STATUS_RUNNING);
    if (hooks_run(&container.record.hooks, HOOK_POSTSTART, &state, environ, err)) {
        await_readiness(&container, notices, notify_socket);
        return true;
    }
    if (!container_stop(&container, &unkilled))
        log_warning("%s", unkilled.message);
    return false;
}
