/* Keeps an api program running, and hands it the clients. */
#include "cmd/launcher/launcher.h"

#include "base/fd.h"
#include "base/needed.h"
#include "base/parts.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "cmd/launcher/session_worker.h"
#include "libcontainer-c/linux/own_binary.h"
#include "libcontainer-c/linux/program.h"
#include "libcontainer-c/protocol/mcp.h"
#include "libcontainer-c/sandbox/artifact_directories.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

static const struct timeval accept_rest = {.tv_usec = 10000}, restart_delay = {.tv_sec = 1};

static string_list api_arguments(struct arena *arena, const struct launcher *launcher, const char *program)
{
    string_list args = {0};

    LIST_PUSH(arena, args, program);
    LIST_PUSH(arena, args, launcher->settings.mcp ? "mcp" : "serve");
    if (launcher->settings.mcp)
        return args;

    struct api_settings settings = {.timeout_ms = launcher->settings.timeout_ms,
                                    .domain = launcher->settings.domain,
                                    .tls = launcher->settings.tls_certificate != NULL,
                                    .behind_proxy = launcher->settings.behind_proxy};
    FOR_EACH (pool, launcher->pools)
        LIST_PUSH(arena, settings.bases, pool->base.name);
    LIST_PUSH(arena, args, schema_format(arena, &api_settings_schema, &settings).data);
    return args;
}

/* Returns false if the api program has said nothing. It may have been taken over, so its text is made safe.
 */
static bool receive_error(int control, struct error *err)
{
    const bool whole = unix_receive(control, err, sizeof *err, NULL) == sizeof *err;

    err->message[whole ? sizeof err->message - 1 : 0] = '\0';
    text_make_printable(err->message);
    return whole;
}

/* `path` is NULL without TLS. */
static bool open_pem(const char *flag, const char *path, int *file, struct error *err)
{
    *file = path ? open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC) : -1;
    return !path || *file >= 0 || fail_errno(err, "--%s %s", flag, path);
}

/* The program gets no environment, and does not get the launcher's stderr, which may be a file of the host.
 */
static bool spawn(struct launcher *launcher, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD null = open("/dev/null", O_RDWR | O_CLOEXEC);
    OWNED_FD certificate = -1;
    OWNED_FD private_key = -1;
    int ends[2];

    OWNED_FD session = launcher->settings.session ? session_worker_start(launcher, err) : -1;
    if ((launcher->settings.session && session < 0) ||
        !open_pem("tls-cert", launcher->settings.tls_certificate, &certificate, err) ||
        !open_pem("tls-key", launcher->settings.tls_key, &private_key, err))
        return false;
    if (null < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "start the api program");

    OWNED_FD ours = ends[0];
    OWNED_FD theirs = ends[1];
    const bool mcp = launcher->settings.mcp;
    const int fds[] = {
        mcp ? STDIN_FILENO : null, mcp ? STDOUT_FILENO : null,         null,
        [API_CONTROL_FD] = theirs, [API_CERTIFICATE_FD] = certificate, [API_PRIVATE_KEY_FD] = private_key,
        [API_SESSION_FD] = session};
    const char *program = own_helper_path(&arena, "runcage-api", err);
    if (!program)
        return false;

    char **args = strings_vector(&arena, api_arguments(&arena, launcher, program));
    const pid_t pid = program_start((const char *const *)args, fds, COUNT_OF(fds), err);
    if (pid < 0)
        return false;
    LIST_PUSH(launcher->arena, launcher->children, pid);
    fd_close(&theirs);

    /* The program has no client yet, so it can be trusted to answer or to exit. */
    (void)TEMP_FAILURE_RETRY(poll(&(struct pollfd){ours, POLLIN, 0}, 1, -1));
    if (!receive_error(ours, err))
        return fail(err, "%s ended before it was ready (ldd shows whether it lacks a library)", program);
    if (*err->message)
        return false;
    launcher->api.pid = pid;
    launcher->api.control = fd_take(&ours);
    return true;
}

static const struct api_answer facts_message = {.kind = ANSWER_TOOL_FACTS};

static bool watch_listeners(const struct launcher *launcher)
{
    bool all = true;

    FOR_EACH (listener, launcher->api.listeners)
        all &= event_add(listener->accepting, NULL) == 0;
    return all;
}

bool api_start(struct launcher *launcher, struct error *err)
{
    if (!launcher->settings.mcp)
        return spawn(launcher, err) && (watch_listeners(launcher) || fail(err, "watch the socket"));

    OWNED_FD facts = tool_facts_write(launcher, err);
    if (facts < 0 || !spawn(launcher, err))
        return false;
    launcher->api.session = client_open(launcher, callers_uid(),
                                        (struct bytes){(char *)&facts_message, sizeof facts_message}, facts);
    return launcher->api.session || fail_errno(err, "open the session");
}

void api_tell_of_reload(struct launcher *launcher)
{
    struct error err;

    if (!launcher->api.session)
        return;
    if (launcher->settings.session) {
        log_notice("the session keeps the policy that it was started with");
        return;
    }

    OWNED_FD facts = tool_facts_write(launcher, &err);
    if (facts >= 0)
        service_send(launcher->api.session->channel, &facts_message, sizeof facts_message, facts);
    else
        log_warning("the tool keeps its old description: %s", err.message);
}

static void hand_over(struct launcher *launcher, uid_t uid, int *socket)
{
    struct tenant *tenant = queue_join(&launcher->queue, uid);

    if (tenant_has_room(tenant)) {
        struct client *client = client_open(launcher, uid, part_of_text("s"), *socket);

        if (client && launcher->settings.listen)
            client->socket = fd_take(socket);
    } else {
        launcher->counters.turned_away++;
        (void)!unix_send(launcher->api.control, &(struct api_client){uid, .turned_away = true},
                         sizeof(struct api_client), *socket);
    }
    queue_leave(&launcher->queue, tenant);
}

/* Connections wait in the listener's backlog while the api program is behind, descriptors are short, or there
 * is no room for another stranger. */
static void accept_client(struct launcher *launcher, int listener, bool over_tcp)
{
    struct pollfd control = {launcher->api.control, POLLOUT, 0};
    const bool has_room = poll(&control, 1, 0) == 1 && control.revents == POLLOUT &&
                          (!over_tcp || clients_make_room_for_stranger(launcher));
    OWNED_FD socket = has_room ? accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
    struct ucred peer = {.uid = NO_UID};

    if (socket < 0) {
        event_del(event_base_get_running_event(launcher->loop));
        event_add(launcher->api.resting, &accept_rest);
    } else if (over_tcp ||
               getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0) {
        hand_over(launcher, peer.uid, &socket);
    }
}

static void accept_local(int listener, short what, void *launcher)
{
    (void)what;
    accept_client(launcher, listener, false);
}

static void accept_remote(int listener, short what, void *launcher)
{
    (void)what;
    accept_client(launcher, listener, true);
}

static void accept_again(int fd, short what, void *launcher)
{
    (void)fd, (void)what;
    (void)watch_listeners(launcher);
}

static void restart(int fd, short what, void *context)
{
    struct launcher *launcher = context;
    struct error err;

    (void)fd, (void)what;
    if (api_start(launcher, &err))
        return;
    log_error("%s", err.message);
    event_add(launcher->api.restarting, &restart_delay);
}

static bool add_listener(struct launcher *launcher, int listener, event_callback_fn accept)
{
    if (listener >= 0)
        LIST_PUSH(launcher->arena, launcher->api.listeners,
                  (struct api_listener){
                      needed(event_new(launcher->loop, listener, EV_READ | EV_PERSIST, accept, launcher))});
    return listener >= 0;
}

bool api_listen(struct launcher *launcher, struct error *err)
{
    const struct service_settings *settings = &launcher->settings;
    const bool local = settings->socket || !settings->listen || variable_names_own_pid("LISTEN_PID");

    launcher->api.resting = needed(evtimer_new(launcher->loop, accept_again, launcher));
    launcher->api.restarting = needed(evtimer_new(launcher->loop, restart, launcher));
    return (!settings->listen || add_listener(launcher, tcp_listener_open(launcher, err), accept_remote)) &&
           (!local || add_listener(launcher, listener_open(launcher, err), accept_local));
}

/* A socket from systemd stays in the file system, for the next server. */
void api_stop(struct launcher *launcher)
{
    (void)shutdown(launcher->api.control, SHUT_WR);
    if (launcher->settings.mcp)
        return;
    event_del(launcher->api.resting);
    event_del(launcher->api.restarting);
    if (launcher->settings.socket)
        (void)unlink(launcher->settings.socket);
    FOR_EACH (listener, launcher->api.listeners) {
        event_del(listener->accepting);
        (void)close(event_get_fd(listener->accepting));
    }
}

/* The program's clients end by themselves, as their channels close. The session of `mcp` is not taken up by
 * another program, because part of its input and all of its open calls are lost. */
bool api_replace(struct launcher *launcher, int status)
{
    struct error why;

    if (!receive_error(launcher->api.control, &why) && status != 0)
        fail(&why, "the api program %s %d", WIFEXITED(status) ? "exited with status" : "was killed by signal",
             WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    launcher->api.pid = 0;
    fd_close(&launcher->api.control);
    if (launcher->settings.mcp) {
        launcher->api.failure = why;
        return false;
    }
    if (*why.message)
        log_error("the open connections are lost: %s", why.message);
    if (!launcher->draining)
        event_active(launcher->api.restarting, EV_TIMEOUT, 0);
    return true;
}
