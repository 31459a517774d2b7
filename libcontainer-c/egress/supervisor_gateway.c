/* Starts the gateway and serves its requests. The gateway parses the workload's bytes, so it is not
 * trusted. */
#include "libcontainer-c/egress/supervisor.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "libcontainer-c/audit/query.h"
#include "libcontainer-c/egress/api_ports.h"
#include "libcontainer-c/egress/totals.h"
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
#include <sys/wait.h>
#include <unistd.h>

enum { FLUSH_PATIENCE_MS = 3000, LOOPBACK_INDEX = 1 };

/* This comes before the gateway is answered, so the warden has it by the time that the denied command ends.
 */
static void tell_of_denial(const struct supervisor *supervisor, const struct network_entry *entry)
{
    OWNED_ARENA arena = {0};
    const char *destination = destination_text(&arena, entry->host, entry->port);

    (void)send(supervisor->denials, destination, strlen(destination), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Adds a decision or some traffic to the totals, and returns an errno. If an allowed connection cannot be
 * written to the audit log, it is taken out of the totals again, and the error tells the gateway not to
 * connect. */
static int note(struct supervisor *supervisor, const struct gateway_request *request)
{
    const struct network_entry *entry = totals_add(&supervisor->arena, &supervisor->totals, request);
    struct error err;

    if (request->kind != REQUEST_TRAFFIC && totals_needs_record(entry) &&
        !audit_network(&supervisor->members.items[0].provenance, entry, &err) &&
        request->kind == REQUEST_ALLOWED) {
        supervisor->totals.items[entry - supervisor->totals.items].count--;
        return EIO;
    }
    if (supervisor->denials >= 0 && entry->verdict == NETWORK_DENIED)
        tell_of_denial(supervisor, entry);
    FOR_EACH (member, supervisor->members)
        totals_add(&member->arena, &member->totals, request);
    return 0;
}

void gateway_stop(struct supervisor *supervisor)
{
    if (supervisor->phase == GATEWAY_RUNNING) {
        kill(supervisor->gateway, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(supervisor->gateway, NULL, 0));
    }
    supervisor->phase = GATEWAY_GONE;
    fd_close(&supervisor->requests);
    fd_close(&supervisor->control);
    fd_close(&supervisor->diagnostics);
    FOR_EACH_IN_ARRAY (listener, supervisor->listeners)
        fd_close(listener);
}

/* The gateway is not restarted, because the workload may have made it crash. With nothing listening, the seal
 * refuses every connection. */
static void cut_network_off(struct supervisor *supervisor, const char *why)
{
    log_warning("the gateway ended, so the network is shut: %s", why);
    gateway_stop(supervisor);
    FOR_EACH (member, supervisor->members)
        if (member->awaits_delivery)
            LIST_PUSH(&member->arena, member->losses,
                      (struct loss){"connections",
                                    "the gateway ended while it was delivering, so they were reset", NULL});
    note(supervisor,
         &(struct gateway_request){.kind = REQUEST_DENIED, .reason = REASON_GATEWAY_ENDED, .host = "*"});
}

static bool make_channel(int *ours, int *theirs, struct error *err)
{
    /* A gateway that reads no answers must not be able to hold the supervisor up. */
    return unix_pair(SOCK_SEQPACKET, ours, theirs, err) &&
           (setsockopt(*ours, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1},
                       sizeof(struct timeval)) == 0 ||
            fail_errno(err, "set a timeout"));
}

static bool spawn(struct supervisor *supervisor, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD settings = file_in_memory(
        "gateway's settings", gateway_settings_encode(&arena, &supervisor->gateway_config.settings), err);
    OWNED_FD requests = -1;
    OWNED_FD control = -1;

    if (settings < 0 || !make_channel(&supervisor->requests, &requests, err) ||
        !make_channel(&supervisor->control, &control, err))
        return false;

    const int fds[GATEWAY_DESCRIPTORS] = {
        STDIN_FILENO,
        STDOUT_FILENO,
        STDERR_FILENO,
        [GATEWAY_SETTINGS] = settings,
        [GATEWAY_REQUESTS] = requests,
        [GATEWAY_CONTROL] = control,
        [GATEWAY_DNS_UDP] = supervisor->listeners[LISTENER_DNS_UDP],
        [GATEWAY_DNS_TCP] = supervisor->listeners[LISTENER_DNS_TCP],
        [GATEWAY_CONNECTIONS] = supervisor->listeners[LISTENER_CONNECTIONS],
        [GATEWAY_DIAGNOSTICS] = supervisor->diagnostics,
    };
    supervisor->gateway = program_start((const char *const[]){supervisor->gateway_config.program, NULL}, fds,
                                        COUNT_OF(fds), err);
    return supervisor->gateway > 0;
}

void gateway_start(struct supervisor *supervisor)
{
    struct error err;

    gateway_config_find_resolvers(&supervisor->arena, &supervisor->gateway_config);
    if (spawn(supervisor, &err))
        supervisor->phase = GATEWAY_RUNNING;
    else
        cut_network_off(supervisor, err.message);
}

/* Makes a UDP socket drop what arrives over loopback. The workload shares this socket's namespace, can see
 * its port, and can send from any IPv6 address over loopback. It could otherwise forge the resolver's
 * answers, and lead an allowed name wherever it likes. */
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

static int open_socket(const struct supervisor *supervisor, const struct gateway_request *request, int *fd)
{
    const struct network_settings *network = &supervisor->gateway_config.settings.network;
    const int type = request->kind == REQUEST_STREAM ? SOCK_STREAM : SOCK_DGRAM;

    if (network->allow.count == 0)
        return EPERM;

    OWNED_FD opened = socket(request->address.family == ADDRESS_V4 ? AF_INET : AF_INET6,
                             type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened < 0)
        return errno;

    /* On the engine's network the socket is behind the seal, which lets out only what has this mark. */
    if (network->uplink == UPLINK_ENGINE &&
        (setsockopt(opened, SOL_SOCKET, SO_MARK, &(int){SEAL_UPLINK_MARK}, sizeof(int)) < 0 ||
         (type == SOCK_DGRAM && !ignore_loopback(opened))))
        return errno;
    *fd = fd_take(&opened);
    return 0;
}

/* Returns 0 if the address is the host's own, and ENOENT if not. If the lookup fails it counts as the host's,
 * which can only lead to a denial. */
static int is_own(const struct supervisor *supervisor, const struct address *address)
{
    bool local = false;
    struct error unknown;

    return !route_is_local(supervisor->hosts_routes, address, &local, &unknown) || local ? 0 : ENOENT;
}

/* A connection to the unspecified address goes to loopback, though no route says so. */
static int is_api(const struct supervisor *supervisor, const struct gateway_request *request)
{
    static const struct address unspecified;

    if (!api_port_is_marked(request->port))
        return ENOENT;
    return memcmp(request->address.bytes, unspecified.bytes, sizeof unspecified.bytes) == 0
               ? 0
               : is_own(supervisor, &request->address);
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

/* A workload may look up a name that contains a secret, which must not reach the audit log. The name is in
 * lower case by now, so the comparison ignores case. */
static void hide_secrets(const struct supervisor *supervisor, struct gateway_request *request)
{
    char value[sizeof request->host];

    FOR_EACH (secret, supervisor->gateway_config.secrets) {
        text_format(value, sizeof value, "%.*s", (int)secret->value.length, secret->value.data);
        if (strlen(value) == secret->value.length && strcasestr(request->host, value)) {
            text_format(request->host, sizeof request->host, "%s", secret->stand_in);
            return;
        }
    }
}

static bool answer(struct supervisor *supervisor, struct gateway_request *request)
{
    OWNED_FD opened = -1;

    if (request->kind < REQUEST_IS_OWN)
        hide_secrets(supervisor, request);

    const struct gateway_answer answer = {
        request->kind == REQUEST_IS_OWN   ? is_own(supervisor, &request->address)
        : request->kind == REQUEST_IS_API ? is_api(supervisor, request)
        : request->kind >= REQUEST_STREAM ? open_socket(supervisor, request, &opened)
                                          : note(supervisor, request)};

    return request->kind == REQUEST_TRAFFIC ||
           unix_send(supervisor->requests, &answer, sizeof answer, opened);
}

/* The gateway cannot tell which of a pod's containers made a connection. The loss goes to the members that
 * are furthest along in leaving, since they are the ones waiting for delivery. If none is leaving, all
 * members share the loss, as they share the totals. */
static void note_loss(struct supervisor *supervisor, struct gateway_request *request)
{
    enum departure furthest = MEMBER_STAYS;

    hide_secrets(supervisor, request);
    FOR_EACH (member, supervisor->members)
        furthest = MAX(furthest, member->departure);
    FOR_EACH (member, supervisor->members)
        if (member->departure == furthest)
            totals_add_loss(member, request);
}

bool gateway_serve(struct supervisor *supervisor)
{
    struct gateway_request request;
    const ssize_t got = TEMP_FAILURE_RETRY(recv(supervisor->requests, &request, sizeof request, MSG_TRUNC));

    if (got != sizeof request || !is_valid(&request))
        cut_network_off(supervisor, got <= 0 ? "it died" : "it sent a malformed request");
    else if (request.kind == REQUEST_FAILED)
        cut_network_off(supervisor, request.host);
    else if (request.kind == REQUEST_FLUSHED)
        supervisor->is_settled = request.bytes_sent == 0;
    else if (request.kind == REQUEST_LOST)
        note_loss(supervisor, &request);
    else if (!answer(supervisor, &request))
        cut_network_off(supervisor, "it took no answer");
    return supervisor->phase == GATEWAY_RUNNING && request.kind != REQUEST_FLUSHED;
}

static bool is_readable(int fd, int64_t deadline_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, clock_timeout_until(deadline_ms)) > 0;
}

bool gateway_flush(struct supervisor *supervisor, enum flush_order order)
{
    const int64_t deadline = clock_now_ms() + FLUSH_PATIENCE_MS;

    FOR_EACH_IN_ARRAY (listener, supervisor->listeners)
        if (supervisor->phase == GATEWAY_DUE && is_readable(*listener, 0))
            gateway_start(supervisor);
    if (supervisor->phase != GATEWAY_RUNNING)
        return true;

    /* Errors are ignored: if the gateway is dead, the next read of its requests reports that. */
    (void)send(supervisor->control, &(uint8_t){(uint8_t)order}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    supervisor->is_settled = false;
    while (clock_now_ms() < deadline && is_readable(supervisor->requests, deadline) &&
           gateway_serve(supervisor))
        continue;
    return supervisor->is_settled || supervisor->phase != GATEWAY_RUNNING;
}
