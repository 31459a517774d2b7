/* The keeper's dealings with the gateway, which it does not trust. */
#include "libcontainer-c/egress/keeper.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/egress/ledger.h"
#include "libcontainer-c/linux/program.h"
#include "libcontainer-c/linux/routes.h"
#include "libcontainer-c/linux/seal.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <errno.h>
#include <linux/filter.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FLUSH_PATIENCE_MS = 3000, LOOPBACK_INDEX = 1 };

/* A decision that cannot be recorded is in no ledger either, if it would have allowed something. */
static int note(struct keeper *keeper, const struct gateway_request *request)
{
    const struct network_entry *entry = ledger_add(&keeper->arena, &keeper->ledger, request);
    struct error err;

    if (request->kind != REQUEST_TRAFFIC && ledger_is_news(entry) &&
        !audit_network(&keeper->members.items[0].provenance, entry, &err) &&
        request->kind == REQUEST_ALLOWED) {
        keeper->ledger.items[entry - keeper->ledger.items].count--;
        return EIO;
    }
    FOR_EACH (member, keeper->members)
        ledger_add(&member->arena, &member->ledger, request);
    return 0;
}

void gateway_stop(struct keeper *keeper)
{
    if (keeper->phase == GATEWAY_RUNNING) {
        kill(keeper->gateway, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(keeper->gateway, NULL, 0));
    }
    keeper->phase = GATEWAY_GONE;
    fd_close(&keeper->requests);
    fd_close(&keeper->control);
    fd_close(&keeper->diagnostics);
    FOR_EACH_IN_ARRAY (listener, keeper->listeners)
        fd_close(listener);
}

/* It is not started again: a workload may be why it ended. With nothing listening, the seal refuses all. */
static void shut_network(struct keeper *keeper, const char *why)
{
    log_warning("the gateway ended, so the network is shut: %s", why);
    gateway_stop(keeper);
    FOR_EACH (member, keeper->members)
        if (member->awaits_delivery)
            LIST_PUSH(&member->arena, member->losses,
                      (struct loss){"connections",
                                    "the gateway ended while it was delivering, so they were reset", NULL});
    note(keeper,
         &(struct gateway_request){.kind = REQUEST_DENIED, .reason = REASON_GATEWAY_ENDED, .host = "*"});
}

static bool make_channel(int *ours, int *theirs, struct error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "socketpair");
    *ours = ends[0];
    *theirs = ends[1];

    /* A gateway that reads no answers must not be able to hold the keeper up. */
    return setsockopt(*ours, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1},
                      sizeof(struct timeval)) == 0 ||
           fail_errno(err, "set a timeout");
}

static bool spawn(struct keeper *keeper, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD settings =
        file_in_memory("gateway's settings", gateway_settings_encode(&arena, &keeper->charter.settings), err);
    OWNED_FD requests = -1;
    OWNED_FD control = -1;

    if (settings < 0 || !make_channel(&keeper->requests, &requests, err) ||
        !make_channel(&keeper->control, &control, err))
        return false;

    const int fds[GATEWAY_DESCRIPTORS] = {
        STDIN_FILENO,
        STDOUT_FILENO,
        STDERR_FILENO,
        [GATEWAY_SETTINGS] = settings,
        [GATEWAY_REQUESTS] = requests,
        [GATEWAY_CONTROL] = control,
        [GATEWAY_DNS_UDP] = keeper->listeners[LISTENER_DNS_UDP],
        [GATEWAY_DNS_TCP] = keeper->listeners[LISTENER_DNS_TCP],
        [GATEWAY_CONNECTIONS] = keeper->listeners[LISTENER_CONNECTIONS],
        [GATEWAY_DIAGNOSTICS] = keeper->diagnostics,
    };
    keeper->gateway =
        program_start((const char *const[]){keeper->charter.program, NULL}, fds, COUNT_OF(fds), err);
    return keeper->gateway > 0;
}

void gateway_start(struct keeper *keeper)
{
    struct error err;

    charter_find_resolvers(&keeper->arena, &keeper->charter);
    if (spawn(keeper, &err))
        keeper->phase = GATEWAY_RUNNING;
    else
        shut_network(keeper, err.message);
}

/* The workload shares this socket's namespace, and can see its port. Over loopback it can send from any IPv6
 * address, so it could answer in the resolver's name, and lead an allowed name wherever it likes. */
static bool ignore_loopback(int fd)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_IFINDEX)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, LOOPBACK_INDEX, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, 0),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
    };
    const struct sock_fprog filter = {COUNT_OF(steps), steps};

    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0;
}

static bool fit_for_seal(int fd, int type)
{
    return setsockopt(fd, SOL_SOCKET, SO_MARK, &(int){SEAL_UPLINK_MARK}, sizeof(int)) == 0 &&
           (type == SOCK_STREAM || ignore_loopback(fd));
}

static int open_socket(const struct keeper *keeper, const struct gateway_request *request, int *fd)
{
    const struct network_settings *network = &keeper->charter.settings.network;
    const int type = request->kind == REQUEST_STREAM ? SOCK_STREAM : SOCK_DGRAM;

    if (network->allow.count == 0)
        return EPERM;

    OWNED_FD opened = socket(request->address.family == ADDRESS_V4 ? AF_INET : AF_INET6,
                             type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened < 0 || (network->uplink == UPLINK_ENGINE && !fit_for_seal(opened, type)))
        return errno;
    *fd = fd_take(&opened);
    return 0;
}

/* What cannot be found out counts as the host's own. */
static int is_own(const struct keeper *keeper, const struct address *address)
{
    bool local = false;
    struct error unknown;

    return !route_is_local(keeper->hosts_routes, address, &local, &unknown) || local ? 0 : ENOENT;
}

static bool is_valid(const struct gateway_request *request)
{
    static const char host_characters[] = "abcdefghijklmnopqrstuvwxyz0123456789-_.:";
    const bool has_address = request->address.family == ADDRESS_V4 || request->address.family == ADDRESS_V6;

    if (!memchr(request->host, '\0', sizeof request->host) || request->kind > REQUEST_LOST)
        return false;
    if (request->kind == REQUEST_LOST && request->cause >= LOSS_CAUSES)
        return false;
    if (request->kind >= REQUEST_IS_OWN && request->kind <= REQUEST_DATAGRAM)
        return has_address;
    return request->kind == REQUEST_FAILED ||
           (!request->host[strspn(request->host, host_characters)] &&
            (request->kind != REQUEST_DENIED ||
             (request->reason > REASON_NONE && request->reason < REASONS)));
}

/* A workload may look up a name with a secret in it, which has lost its capitals by now. */
static void hide_secrets(const struct keeper *keeper, struct gateway_request *request)
{
    char value[sizeof request->host];

    FOR_EACH (secret, keeper->charter.secrets) {
        text_format(value, sizeof value, "%.*s", (int)secret->value.length, secret->value.data);
        if (strlen(value) == secret->value.length && strcasestr(request->host, value)) {
            text_format(request->host, sizeof request->host, "%s", secret->stand_in);
            return;
        }
    }
}

static bool answer(struct keeper *keeper, struct gateway_request *request)
{
    OWNED_FD opened = -1;

    if (request->kind < REQUEST_IS_OWN)
        hide_secrets(keeper, request);

    const struct gateway_answer answer = {request->kind == REQUEST_IS_OWN ? is_own(keeper, &request->address)
                                          : request->kind >= REQUEST_STREAM
                                              ? open_socket(keeper, request, &opened)
                                              : note(keeper, request)};

    return request->kind == REQUEST_TRAFFIC || unix_send(keeper->requests, &answer, sizeof answer, opened);
}

/* The gateway cannot tell whose connection it was. The members that have come furthest in leaving are those
 * that wait for it; while none is leaving, all of a pod's members share the loss, as they share its sums. */
static void note_loss(struct keeper *keeper, struct gateway_request *request)
{
    enum departure furthest = MEMBER_STAYS;

    hide_secrets(keeper, request);
    FOR_EACH (member, keeper->members)
        furthest = MAX(furthest, member->departure);
    FOR_EACH (member, keeper->members)
        if (member->departure == furthest)
            ledger_add_loss(member, request);
}

/* Returns whether more is to come before a flush is complete. */
static bool serve_request(struct keeper *keeper)
{
    struct gateway_request request;
    const ssize_t got = TEMP_FAILURE_RETRY(recv(keeper->requests, &request, sizeof request, MSG_TRUNC));

    if (got != sizeof request || !is_valid(&request))
        shut_network(keeper, got <= 0 ? "it died" : "it sent a malformed request");
    else if (request.kind == REQUEST_FAILED)
        shut_network(keeper, request.host);
    else if (request.kind == REQUEST_FLUSHED)
        keeper->is_settled = request.bytes_sent == 0;
    else if (request.kind == REQUEST_LOST)
        note_loss(keeper, &request);
    else if (!answer(keeper, &request))
        shut_network(keeper, "it took no answer");
    return keeper->phase == GATEWAY_RUNNING && request.kind != REQUEST_FLUSHED;
}

void gateway_serve(struct keeper *keeper)
{
    serve_request(keeper);
}

static bool is_readable(int fd, int64_t deadline_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, clock_timeout_until(deadline_ms)) > 0;
}

bool gateway_flush(struct keeper *keeper, enum flush_order order)
{
    const int64_t deadline = clock_now_ms() + FLUSH_PATIENCE_MS;

    FOR_EACH_IN_ARRAY (listener, keeper->listeners)
        if (keeper->phase == GATEWAY_DUE && is_readable(*listener, 0))
            gateway_start(keeper);
    if (keeper->phase != GATEWAY_RUNNING)
        return true;

    /* If it is dead, its requests say so. */
    (void)send(keeper->control, &(uint8_t){(uint8_t)order}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    keeper->is_settled = false;
    while (clock_now_ms() < deadline && is_readable(keeper->requests, deadline) && serve_request(keeper))
        continue;
    return keeper->is_settled || keeper->phase != GATEWAY_RUNNING;
}
