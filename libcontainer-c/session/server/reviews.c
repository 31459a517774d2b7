/* Serves diffs and applies. A child of the warden, a reviewer, takes over the client's connection for each,
 * so that neither the clock nor other clients wait. The sandbox is frozen until the reviewer has read its
 * files, which it tells by sending one byte. */
#include "libcontainer-c/session/server/internal.h"

#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* An apply that is under way when its sandbox ends gets this long to finish, so that the receipt has it. */
enum { APPLY_GRACE_MS = 60000 };

static void release_sandbox(void *channel)
{
    (void)send(*(const int *)channel, "", 1, MSG_NOSIGNAL);
}

static bool send_piece(void *connection, enum session_kind kind, const char *bytes, size_t length)
{
    return session_send(*(const int *)connection, kind, bytes, length);
}

static _Noreturn void reviewer_main(const struct server *server, const struct session_request *request,
                                    int connection, int channel, pid_t warden)
{
    struct arena arena = {0};
    struct review review = sandbox_review(&arena, server->init);
    const int kept[] = {connection, channel, review.project->upper, review.memory, log_descriptor()};
    const char *view = arena_format(&arena, "/proc/%d/root" PROJECT_PLACE, server->init->child.pid);
    struct session_end end = {.status = SESSION_FAILED};

    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != warden ||
        fcntl(connection, F_SETFL, 0) < 0)
        _exit(1);
    (void)prctl(PR_SET_NAME, "runcage-review", 0, 0, 0);
    review.release = release_sandbox;
    review.context = &channel;
    if (fd_close_all_but(kept, COUNT_OF(kept), &end.error))
        end = changes_answer(
            &review, request,
            (struct apply_options){runtime_images(&arena), .provenance = server->init->provenance,
                                   .view = open(view, O_PATH | O_NOFOLLOW | O_DIRECTORY | O_CLOEXEC)},
            &(struct answer_sink){send_piece, &connection});
    _exit(!session_send(connection, SESSION_END, &end, sizeof end));
}

static void let_go(struct server *server, struct reviewer *reviewer)
{
    if (reviewer->holds)
        lifetime_release(server);
    reviewer->holds = false;
}

static void reap(struct server *server, struct reviewer *reviewer)
{
    (void)TEMP_FAILURE_RETRY(waitpid(reviewer->pid, NULL, 0));
    source_close(server->epoll, &reviewer->channel);
    reviewer->pid = 0;
}

static bool start_reviewer(struct server *server, struct reviewer *reviewer, struct client *client,
                           const struct session_request *request, struct error *err)
{
    const pid_t warden = getpid();
    OWNED_FD ours = -1;
    OWNED_FD theirs = -1;

    if (!unix_pair(SOCK_SEQPACKET, &ours, &theirs, err) || !lifetime_hold(server, err))
        return false;

    const pid_t pid = fork();
    if (pid == 0)
        reviewer_main(server, request, client->socket.fd, theirs, warden);
    if (pid < 0) {
        fail_errno(err, "fork");
        lifetime_release(server);
        return false;
    }
    *reviewer = (struct reviewer){
        {SOURCE_REVIEWER, fd_take(&ours), reviewer, 0}, pid, true, request->ask == ASK_APPLY};
    source_watch(server->epoll, &reviewer->channel, EPOLLIN);
    client->phase = CLIENT_GONE;
    return true;
}

bool reviews_start(struct server *server, struct client *client, const struct session_request *request,
                   struct session_end *end)
{
    if (!server->init->sandbox->project)
        return refuse(end, SESSION_INVALID, "the sandbox has no project: it was created without --workspace");
    FOR_EACH_IN_ARRAY (reviewer, server->reviewers) {
        if (reviewer->pid != 0)
            continue;
        end->status = SESSION_FAILED;
        return start_reviewer(server, reviewer, client, request, &end->error);
    }
    return refuse(end, SESSION_OVER_LIMIT, "%d diffs or applies of the sandbox are under way", MAX_REVIEWERS);
}

void reviews_hear(struct server *server, struct reviewer *reviewer)
{
    let_go(server, reviewer);
    if (TEMP_FAILURE_RETRY(recv(reviewer->channel.fd, &(char){0}, 1, 0)) != 1)
        reap(server, reviewer);
}

/* A diff of layers that are being removed would lack files. */
void reviews_end(struct server *server)
{
    FOR_EACH_IN_ARRAY (reviewer, server->reviewers) {
        if (reviewer->pid == 0)
            continue;
        if (reviewer->applies)
            (void)poll(&(struct pollfd){reviewer->channel.fd, POLLRDHUP, 0}, 1, APPLY_GRACE_MS);
        (void)kill(reviewer->pid, SIGKILL);
        reap(server, reviewer);
    }
}
