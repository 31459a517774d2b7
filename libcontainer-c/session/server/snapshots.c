/* Serves requests for snapshots, one at a time. A child of the warden, the copier, makes each, so that
 * neither the clock nor other clients wait. The sandbox is frozen until the copier has read its files. */
#include "libcontainer-c/session/server/internal.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/needed.h"
#include "base/text.h"
#include "base/unix_message.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

/* The copier's last message. Before it, a single byte says that the sandbox may go on. */
struct copier_result {
    struct session_end end;
    char summary[1024];
};

static enum session_status status_of(int code)
{
    return code == EDQUOT                         ? SESSION_OVER_LIMIT
           : code == EKEYREJECTED                 ? SESSION_FORBIDDEN
           : code == EEXIST || code == EOPNOTSUPP ? SESSION_INVALID
                                                  : SESSION_FAILED;
}

static _Noreturn void copier_main(const struct server *server, const struct snapshot_order *order,
                                  int channel, pid_t warden)
{
    const int kept[] = {channel, log_descriptor()};
    struct copier_result result = {0};
    struct error *err = &result.end.error;
    struct snapshot_summary summary;
    struct arena arena = {0};

    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != warden)
        _exit(1);
    (void)prctl(PR_SET_NAME, "runcage-copier", 0, 0, 0);
    if (fd_close_all_but(kept, COUNT_OF(kept), err) &&
        snapshot_take(&arena, server, order, order->parks ? -1 : channel, &summary, err)) {
        text_format(result.summary, sizeof result.summary, "%s",
                    schema_format(&arena, &snapshot_summary_schema, &summary).data);
    } else {
        result.end.status = status_of(err->code);
        text_format(result.end.key, sizeof result.end.key, "%s", err->code == EDQUOT ? "limits.storage" : "");
    }
    _exit(send(channel, &result, sizeof result, MSG_NOSIGNAL) < 0);
}

static void let_go(struct server *server)
{
    if (server->copier.holds)
        lifetime_release(server);
    server->copier.holds = false;
}

static bool start_copier(struct server *server, struct snapshot_order *order, struct error *err)
{
    struct copier *copier = &server->copier;
    const pid_t warden = getpid();
    OWNED_FD ours = -1;
    OWNED_FD theirs = -1;

    if (!unix_pair(SOCK_SEQPACKET, &ours, &theirs, err) || !lifetime_hold(server, err))
        return false;
    copier->holds = true;
    copier->pid = fork();
    if (copier->pid == 0)
        copier_main(server, order, theirs, warden);
    if (copier->pid < 0) {
        fail_errno(err, "start the snapshot's copier");
        let_go(server);
        return false;
    }
    copier->parks = order->parks;
    copier->channel.fd = fd_take(&ours);
    source_watch(server->epoll, &copier->channel, EPOLLIN);
    order->is_under_way = true;
    return true;
}

bool snapshots_order(struct client *client, const struct session_request *request, struct error *err)
{
    struct snapshot_order order = {.parks = request->ask == ASK_PARK,
                                   .replaces = request->number == SNAPSHOT_REPLACE,
                                   .salvages = request->number == SNAPSHOT_SALVAGE};
    uint64_t random = 0;

    if (request->tag && !snapshot_name_check(request->tag, err))
        return false;
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return fail_errno(err, "make the snapshot's name");
    if (request->tag)
        text_format(order.name, sizeof order.name, "%s", request->tag);
    else
        text_format(order.name, sizeof order.name, "snapshot-%016" PRIx64, random);
    client->snapshot = memcpy(needed(malloc(sizeof order)), &order, sizeof order);
    client->phase = CLIENT_WORKING;
    return true;
}

void snapshots_advance(struct server *server)
{
    struct client *client = NULL;

    TAILQ_FOREACH (client, &server->clients, of_server) {
        struct session_end end = {.status = SESSION_FAILED};

        if (server->copier.channel.fd >= 0 || warden_is_ending(server->warden))
            return;
        if (client->snapshot && client->phase == CLIENT_WORKING &&
            !start_copier(server, client->snapshot, &end.error))
            client_answer(client, &end);
    }
}

/* A parked sandbox stays frozen to its end, or it could write what its snapshot lacks. */
static void finish(struct server *server, const struct copier_result *result)
{
    const bool is_parked = server->copier.parks && result->end.status == SESSION_DONE;
    struct client *client = NULL;

    (void)TEMP_FAILURE_RETRY(waitpid(server->copier.pid, NULL, 0));
    source_close(server->epoll, &server->copier.channel);
    if (is_parked)
        warden_end(server->warden,
                   (struct stated_ending){ENDING_KILLED, "it was paused without its memory", NULL});
    else
        let_go(server);
    TAILQ_FOREACH (client, &server->clients, of_server) {
        if (!client->snapshot || !client->snapshot->is_under_way || client->phase != CLIENT_WORKING)
            continue;
        if (is_parked) {
            client->phase = CLIENT_DESTROYING;
            continue;
        }
        if (*result->summary)
            client_send(client, SESSION_STDOUT, result->summary, strlen(result->summary));
        client_answer(client, &result->end);
    }
}

void snapshots_hear(struct server *server)
{
    struct copier_result result;
    const ssize_t got = unix_receive(server->copier.channel.fd, &result, sizeof result, NULL);

    if (got == 1) {
        let_go(server);
        return;
    }
    if (got != sizeof result)
        result =
            (struct copier_result){.end = {SESSION_FAILED, .error.message = "the snapshot's copier died"}};
    finish(server, &result);
}

/* A sandbox that is destroyed while it is being parked must not come back. */
void snapshots_end(struct server *server)
{
    OWNED_ARENA arena = {0};
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    struct error err;

    if (server->copier.channel.fd < 0)
        return;
    (void)kill(server->copier.pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(server->copier.pid, NULL, 0));
    source_close(server->epoll, &server->copier.channel);
    if (server->copier.parks && image_store_open(&arena, runtime_images(&arena), &store, &err) &&
        image_remove(&store, server->record.settings.tenant,
                     arena_format(&arena, PARKED_PREFIX "%s", server->record.id), &err))
        return;
    if (!image_store_collect_garbage(&arena, runtime_images(&arena), &(string_list){0}, &err))
        log_warning("%s", err.message);
}
