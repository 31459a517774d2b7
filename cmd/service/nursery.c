/* The nursery forks the workers. It is itself forked before any client is heard, so no worker, nor any init
 * or deputy that a worker forks, starts with a copy of another request or result. */
#include "cmd/service/worker.h"

#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct order {
    enum { ORDER_WORKER, ORDER_READER, ORDER_RELOAD } kind; /* the first two come with a channel */
    size_t pool;
    bool retry; /* the pool is failing, which has been logged */
};

struct reply {
    bool done;
    struct error error;
};

/* It is the front's child, so the front waits for it and learns if it was killed. */
static bool fork_worker(const struct service *service, struct order order, int channel, struct error *err)
{
    const pid_t pid = fork_sibling(-1);

    if (pid == 0)
        log_mute_warnings(order.retry);
    if (pid == 0 && order.kind == ORDER_WORKER)
        worker_main(service, &service->pools.items[order.pool].base, channel);
    if (pid == 0)
        reader_main(service, channel);
    return pid > 0 || fail_errno(err, "start a worker");
}

static bool obey(struct service *service, int front)
{
    OWNED_FD channel = -1;
    struct reply reply = {0};
    struct order order;

    if (unix_receive(front, &order, sizeof order, &channel) != sizeof order)
        return false;
    reply.done = order.kind == ORDER_RELOAD ? service_load_rules(service, &reply.error)
                                            : fork_worker(service, order, channel, &reply.error);
    fd_close(&channel);
    return unix_send(front, &reply, sizeof reply, -1);
}

static _Noreturn void nursery_main(struct service *service, int front)
{
    struct error err;

    if (!worker_leave_front(front, &err))
        _exit(1);
    while (obey(service, front))
        continue;
    _exit(0);
}

bool nursery_open(struct service *service, struct error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "start the nursery");

    OWNED_FD ours = ends[0];
    OWNED_FD theirs = ends[1];
    const pid_t pid = fork();
    if (pid == 0)
        nursery_main(service, theirs);
    if (pid < 0)
        return fail_errno(err, "start the nursery");
    service->nursery = (struct nursery){pid, fd_take(&ours)};
    return true;
}

void nursery_close(struct service *service)
{
    (void)shutdown(service->nursery.channel, SHUT_WR);
    if (service->nursery.pid > 0)
        (void)waitpid(service->nursery.pid, NULL, 0);
    fd_close(&service->nursery.channel);
}

static bool ask(const struct service *service, struct order order, int channel, struct error *err)
{
    struct reply reply;

    if (!unix_send(service->nursery.channel, &order, sizeof order, channel) ||
        unix_receive(service->nursery.channel, &reply, sizeof reply, NULL) != sizeof reply)
        return fail(err, "the process that starts workers does not answer");
    return reply.done || fail(err, "%s", reply.error.message);
}

bool nursery_start_worker(const struct service *service, const struct pool *pool, int channel,
                          struct error *err)
{
    const struct order order = {pool ? ORDER_WORKER : ORDER_READER,
                                pool ? (size_t)(pool - service->pools.items) : 0,
                                pool && pool->state == POOL_FAILING};

    return ask(service, order, channel, err);
}

bool nursery_reload(const struct service *service, struct error *err)
{
    return ask(service, (struct order){.kind = ORDER_RELOAD}, -1, err);
}
