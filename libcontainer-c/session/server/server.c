/* The server's loop, and its start and end. */
#include "libcontainer-c/session/server/internal.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Past MAX_CLIENTS there is room for this many short requests, so that a busy sandbox can still be destroyed.
 */
enum { SPARE_CLIENTS = 64 };

/* The agent's link closes a moment before init is dead, which then has a better reason to give. */
enum { AGENT_GRACE_MS = 1000 };

/* Roughly what a command takes, and the load from which it is worth giving memory back. */
enum { COMMAND_BYTES = 8192, BURST_BYTES = 1 << 20 };

enum { EVENTS_IN_A_ROW = 16, FAREWELL_MS = 1000 };

bool server_open(struct server *server, struct process *init, struct error *err)
{
    *server = (struct server){
        .init = init,
        .warden = &init->warden,
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .timer = {.kind = SOURCE_TIMER, .fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)},
        .link = {.kind = SOURCE_AGENT, .fd = -1},
        .denials = {.kind = SOURCE_DENIALS, .fd = -1},
        .listener = {.kind = SOURCE_LISTENER, .fd = -1},
        .copier.channel = {.kind = SOURCE_COPIER, .fd = -1},
        .successor = -1,
        .timer_ms = NEVER,
        .presence = -1,
        .agent = NO_AGENT_LINK,
        .agent_lost_ms = NEVER,
        .lifetime.deadline_ms = NEVER,
    };
    TAILQ_INIT(&server->clients);
    TAILQ_INIT(&server->commands);
    TAILQ_INIT(&server->forwards);
    if (server->epoll < 0 || server->timer.fd < 0)
        return fail_errno(err, "prepare to serve the sandbox");
    source_watch(server->epoll, &server->timer, EPOLLIN);
    if (!init->warden.plan->lasting)
        return true;
    init->warden.work = &server->totals;
    if (!unix_pair(SOCK_DGRAM, &server->denials.fd, &init->warden.egress.denials, err))
        return false;
    source_watch(server->epoll, &server->denials, EPOLLIN);
    return true;
}

bool server_connect(struct server *server, struct error *err)
{
    if (!agent_connect(&server->init->launch, &server->init->child, &server->agent, err))
        return false;
    server->link.fd = server->agent.link.fd;
    return true;
}

bool server_listen(struct server *server, const struct session_settings *settings, struct error *err)
{
    const int directory = server->warden->state_directory;

    server->listener.fd = unix_listen(directory, SESSION_SOCKET, SOCK_SEQPACKET | SOCK_NONBLOCK, err);
    if (server->listener.fd < 0)
        return false;
    server->presence = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (listen(server->listener.fd, MAX_CLIENTS) < 0 || server->presence < 0 ||
        fcntl(server->presence, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_len = 1}) < 0)
        return fail_errno(err, "listen on " SESSION_SOCKET);
    return lifetime_begin(server, settings, err);
}

/* When there is no more room, the connection that has been silent for longest makes way. That may be the new
 * one. */
static void accept_client(struct server *server)
{
    struct session_end end = {0};
    struct client *client = NULL;

    if (!client_accept(server, server->listener.fd) || server->client_count <= MAX_CLIENTS + SPARE_CLIENTS)
        return;
    TAILQ_FOREACH (client, &server->clients, of_server)
        if (client->phase < CLIENT_WORKING)
            break;
    refuse(&end, SESSION_OVER_LIMIT, "the sandbox has %d connections already", MAX_CLIENTS);
    if (client)
        client_answer(client, &end);
}

static void serve_client(struct server *server, struct client *client, uint32_t events)
{
    const bool has_hung_up = events & (EPOLLHUP | EPOLLERR);

    client_flush(client);
    if (client_is_read(client) && (events & EPOLLIN || has_hung_up))
        client_read(server, client);
    else if (has_hung_up && !client->is_forwarded)
        client->phase = CLIENT_GONE;
}

static void handle(struct server *server, const struct epoll_event *event)
{
    const struct source *source = event->data.ptr;

    switch (source->kind) {
    case SOURCE_TIMER:
        (void)!read(source->fd, &(uint64_t){0}, sizeof(uint64_t));
        server->timer_ms = NEVER;
        break;
    case SOURCE_AGENT:
        reports_hear(server);
        break;
    case SOURCE_DENIALS:
        denials_hear(server);
        break;
    case SOURCE_REVIEWER:
        reviews_hear(server, source->owner);
        break;
    case SOURCE_COPIER:
        snapshots_hear(server);
        break;
    case SOURCE_LISTENER:
        accept_client(server);
        break;
    case SOURCE_FORWARD:
        forward_accept(server, source->owner);
        break;
    case SOURCE_CLIENT:
        serve_client(server, source->owner, event->events);
        break;
    case SOURCE_INPUT:
        command_flush_input(server, source->owner);
        break;
    case SOURCE_OUTPUT:
    case SOURCE_ERRORS:
        command_read_output(server, source->owner, source->kind == SOURCE_ERRORS);
        break;
    }
}

static bool is_finished(const struct client *client)
{
    return client->phase == CLIENT_GONE || (client->phase == CLIENT_ANSWERED && !client->outbox.first);
}

/* Returns whether a command has lost a client, and so has to be looked at again. A TCP socket is not watched
 * for a hang-up, which it reports once both sides are shut, with input still unread. */
static bool tend_clients(struct server *server)
{
    bool has_left = false;

    for (struct client *client = TAILQ_FIRST(&server->clients), *next = NULL; client; client = next) {
        next = TAILQ_NEXT(client, of_server);
        if (!is_finished(client)) {
            source_watch(server->epoll, &client->socket,
                         (client_is_read(client) ? EPOLLIN : 0) | (client->outbox.first ? EPOLLOUT : 0) |
                             (client->is_forwarded ? 0 : EPOLLHUP));
            continue;
        }
        if (client->command && client->owns_command)
            command_stop(server, client->command,
                         (struct stated_ending){ENDING_KILLED, "its client went away", NULL});
        if (client->owns_sandbox)
            warden_end(server->warden, (struct stated_ending){ENDING_KILLED, "its owner went away", NULL});
        has_left |= client->command != NULL;
        client_free(server, client);
    }
    return has_left;
}

/* Ended commands are forgotten at a client's next request, so that an idle warden never wakes. Only after a
 * burst are there enough of them to be worth a timer, and the allocator is then told to give their memory
 * back. Returns when to call this again. */
static int64_t tend_memory(struct server *server, int64_t now)
{
    const struct command *command = NULL;
    size_t load = server->held;
    size_t kept = 0;
    int64_t forget_ms = 0;

    TAILQ_FOREACH (command, &server->commands, of_server) {
        load += COMMAND_BYTES;
        if (command->phase == COMMAND_ENDED && !command_holds_output(command)) {
            kept++;
            forget_ms = MAX(forget_ms, command->ended_ms + KEPT_MS);
        }
    }
    server->peak_load = MAX(server->peak_load, load);
    if (server->peak_load >= BURST_BYTES && load <= server->peak_load / 4) {
        malloc_trim(0);
        server->peak_load = load;
    }
    if (kept * COMMAND_BYTES < BURST_BYTES)
        return NEVER;
    if (now >= forget_ms)
        commands_forget(server);
    return forget_ms;
}

/* Returns the next deadline on the monotonic clock. */
static int64_t tend_commands(struct server *server)
{
    struct command *command = NULL;
    int64_t due_ms = NEVER;

    TAILQ_FOREACH (command, &server->commands, of_server) {
        const int64_t its_ms = command_advance(server, command);

        due_ms = MIN(due_ms, its_ms);
    }
    return due_ms == NEVER || lifetime_is_frozen(server) ? NEVER : due_ms + server->lifetime.paused_total_ms;
}

static int64_t tend_listeners(struct server *server, int64_t now)
{
    const uint32_t events = now < server->accept_after_ms ? 0 : EPOLLIN;
    struct forward *forward = NULL;

    source_watch(server->epoll, &server->listener, events);
    TAILQ_FOREACH (forward, &server->forwards, of_server)
        source_watch(server->epoll, &forward->listener, events);
    return events ? NEVER : server->accept_after_ms;
}

static void tend_agent(struct server *server)
{
    struct link *link = &server->agent.link;

    if (!link_flush(link))
        server->agent_lost_ms = clock_now_ms();
    source_watch(server->epoll, &server->link,
                 link_interest(link).events & POLLOUT ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

/* On other backends the cgroup's processes are not the workload's, so their number says nothing. */
static void tend_disk_watcher(struct server *server)
{
    const struct sandbox_plan *plan = server->warden->plan;
    const struct command *command = NULL;

    TAILQ_FOREACH (command, &server->commands, of_server)
        if (command->phase != COMMAND_ENDED)
            return;
    if (plan->lasting && plan->backend == BACKEND_NATIVE)
        disk_watch_set_at_rest(&server->warden->disk, true);
}

static void set_timer(struct server *server, int64_t due_ms, int64_t now)
{
    const int64_t wait_ms = due_ms == NEVER ? 0 : MAX(due_ms - now, 1);
    const struct itimerspec wait = {.it_value = {wait_ms / 1000, wait_ms % 1000 * 1000000}};

    if (due_ms != server->timer_ms)
        (void)timerfd_settime(server->timer.fd, 0, &wait, NULL);
    server->timer_ms = due_ms;
}

static void tend(struct server *server)
{
    int64_t commands_ms = NEVER;

    lifetime_check(server);
    snapshots_advance(server);
    do
        commands_ms = tend_commands(server);
    while (tend_clients(server));
    restraint_advance(server);
    tend_agent(server);
    tend_disk_watcher(server);

    const int64_t now = clock_now_ms();
    const int64_t listeners_ms = tend_listeners(server, now);
    const int64_t memory_ms = tend_memory(server, now);
    set_timer(server, MIN(MIN(commands_ms, listeners_ms), MIN(memory_ms, server->lifetime.deadline_ms)), now);
}

static bool is_serving(const struct server *server)
{
    return !warden_is_ending(server->warden) && server->agent_lost_ms == NEVER;
}

/* Beside an ordinary command, the link closes when that command ends. */
static void end_without_agent(struct server *server)
{
    struct warden *warden = server->warden;

    if (server->agent_lost_ms != NEVER && warden->plan->lasting &&
        !pidfd_await(warden->child->pidfd, server->agent_lost_ms + AGENT_GRACE_MS))
        warden_end(warden, (struct stated_ending){ENDING_FAILED, "its agent died", "backend"});
}

/* The commands' ends are recorded before the receipt, which sums them. */
static void end_work(struct server *server)
{
    struct command *command = NULL;
    struct work_totals in_log;
    struct error err;

    TAILQ_FOREACH (command, &server->commands, of_server)
        if (command->phase != COMMAND_ENDED)
            command_abandon(server, command);
    while (!TAILQ_EMPTY(&server->forwards) &&
           forward_remove(server, TAILQ_FIRST(&server->forwards)->ports.host_port, &err))
        continue;
    source_watch(server->epoll, &server->link, 0);
    agent_disconnect(&server->agent);
    if (server->owes_records && !work_recount(server->init->provenance, &in_log, &err))
        log_warning("%s", err.message);
}

/* There may be no event, if it was the disk watcher that had news. */
static void serve_events(struct server *server)
{
    struct epoll_event event;

    for (int handled = 0; handled < EVENTS_IN_A_ROW && is_serving(server); handled++) {
        const bool has_event = epoll_wait(server->epoll, &event, 1, 0) == 1;

        if (has_event)
            handle(server, &event);
        if (has_event || handled == 0)
            tend(server);
        if (!has_event)
            return;
    }
}

void server_run(struct server *server)
{
    tend(server);
    while (is_serving(server) && warden_watch(server->warden, server->epoll))
        serve_events(server);
    end_without_agent(server);
    reviews_end(server);
    snapshots_end(server);
    end_work(server);
}

/* Beside an ordinary command there is no outcome yet, and no client that could read one. */
static struct session_end describe_ending(const struct outcome *outcome)
{
    struct session_end end = {.exit_code = KILLED_STATUS, .signal = SIGKILL};

    end.status = SESSION_SANDBOX_GONE;
    if (!outcome)
        return end;
    fail(&end.error, "the sandbox has ended: %s", outcome->reason);
    text_format(end.ending, sizeof end.ending, "%s", name_of(ending_names, (int)outcome->ending));
    text_format(end.key, sizeof end.key, "%s", outcome->key ? outcome->key : "");
    return end;
}

static void give_receipt(struct server *server, struct client *client, const struct error *trouble)
{
    const struct bytes receipt = server->init->sandbox->receipt;
    struct session_end end = {0};

    if (trouble)
        refuse(&end, SESSION_FAILED, "%s", trouble->message);
    if (receipt.data)
        client_send(client, SESSION_STDOUT, receipt.data, receipt.length);
    client_answer(client, &end);
}

static void flush_outboxes(struct server *server)
{
    struct backoff backoff = {.deadline_ms = clock_now_ms() + FAREWELL_MS};

    do {
        for (struct client *client = TAILQ_FIRST(&server->clients), *next = NULL; client; client = next) {
            next = TAILQ_NEXT(client, of_server);
            client_flush(client);
            if (is_finished(client))
                client_free(server, client);
        }
    } while (server->client_count > 0 && backoff_wait(&backoff));
}

void server_close(struct server *server, const struct error *trouble)
{
    const struct session_end gone = describe_ending(server->init->outcome);
    struct client *client = NULL;

    fd_close(&server->presence);
    while (server->listener.fd >= 0 && server->client_count < (size_t)2 * MAX_CLIENTS &&
           client_accept(server, server->listener.fd))
        continue;
    TAILQ_FOREACH (client, &server->clients, of_server) {
        if (client->phase == CLIENT_DESTROYING)
            give_receipt(server, client, trouble);
        else if (client->phase < CLIENT_ANSWERED)
            client_answer(client, &gone);
    }
    flush_outboxes(server);
}
