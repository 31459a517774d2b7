#include "cmd/agent/spawner.h"

#include "base/fd.h"
#include "base/unix_message.h"
#include "cmd/agent/child.h"
#include "libcontainer-c/protocol/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_PACKED_BYTES = 1 << 28 };

static bool send_packed(int channel, struct bytes packed, struct error *err)
{
    OWNED_FD file = file_in_memory("command", packed, err);

    return file >= 0 && message_send(channel, &(struct message){.kind = MESSAGE_COMMAND}, file, err);
}

bool spawner_send_template(int spawner, struct bytes template, struct error *err)
{
    return (fcntl(spawner, F_SETFL, O_NONBLOCK) == 0 || fail_errno(err, "reach the spawner")) &&
           send_packed(spawner, template, err);
}

int spawner_ask(int spawner, struct error *err)
{
    OWNED_FD ours = -1;
    OWNED_FD childs = -1;

    if (!unix_pair(SOCK_SEQPACKET, &ours, &childs, err))
        return -1;
    if (unix_send(spawner, "", 1, childs))
        return fd_take(&ours);
    if (errno != EAGAIN)
        return fail_fd_errno(err, "reach the spawner");
    fail(err, "too many of the sandbox's processes are waiting to start");
    err->code = ERROR_NO_PIDS;
    return -1;
}

bool spawner_equip_child(int channel, const int stdio[3], struct bytes request, struct error *err)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (!message_send(channel, &(struct message){.kind = MESSAGE_STDIO}, stdio[stream], err))
            return false;
    return send_packed(channel, request, err);
}

static int receive_descriptor(int channel, enum message_kind kind, struct error *err)
{
    struct message message;
    OWNED_FD fd = -1;

    if (!message_receive(channel, &message, &fd, err) || !message_require(&message, kind, err))
        return -1;
    return fd >= 0 ? fd_take(&fd) : fail_fd(err, "there was no room for a descriptor");
}

static bool receive_packed(struct arena *arena, int channel, struct bytes *packed, struct error *err)
{
    OWNED_FD file = receive_descriptor(channel, MESSAGE_COMMAND, err);

    return file >= 0 && file_read_fd(arena, file, "the command", MAX_PACKED_BYTES, packed, err);
}

/* This also closes the child's copy of the spawner's socket. */
static bool receive_stdio(int channel, struct error *err)
{
    int stdio[3];

    FOR_EACH_IN_ARRAY (fd, stdio)
        if ((*fd = receive_descriptor(channel, MESSAGE_STDIO, err)) < 0)
            return false;
    return child_take_stdio(stdio, -1, err);
}

static _Noreturn void become_requested(struct arena *arena, const struct process_spec *template, int root,
                                       int channel)
{
    struct child child;
    struct run_request request;
    struct bytes packed;
    struct error err;

    child_begin(&child, arena, template, channel, root, rootfs_read_regular);
    if (!receive_stdio(channel, &err) || !receive_packed(arena, channel, &packed, &err) ||
        !run_request_unpack(arena, packed, &request, &err) || !child_take_request(&child, &request, &err) ||
        !child_lead_group(request.terminal, &err) || !workload_make_terminal(&child.setup, &err))
        message_fail(channel, &err);
    child_run_request(&child);
}

/* The filters refuse clone3, and so fork_sibling. */
static void spawn(struct arena *arena, const struct process_spec *template, int root, int channel)
{
    const long pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    struct message answer = {.kind = pid < 0 ? MESSAGE_FAILED : MESSAGE_SPAWNED, .number = (uint64_t)pid};
    struct error unheard;

    if (pid == 0)
        become_requested(arena, template, root, channel);
    if (pid < 0 && errno == EAGAIN)
        answer.error = NO_PIDS_ERROR;
    else if (pid < 0)
        fail_errno(&answer.error, "fork");
    (void)!message_send(channel, &answer, -1, &unheard);
}

static bool set_up(struct arena *arena, struct process_spec *template, int *root, struct error *err)
{
    struct bytes packed;
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    *root = open("/", O_PATH | O_CLOEXEC);
    if (*root < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
        prctl(PR_SET_NAME, "runcage-spawner", 0, 0, 0) < 0)
        return fail_errno(err, "set the spawner up");
    return receive_packed(arena, STDIN_FILENO, &packed, err) &&
           process_spec_unpack(arena, packed, template, err) && template_apply_shared(template, err);
}

/* A spawner that could not be set up gives that as the reason to everyone who asks. */
void spawner_main(void)
{
    struct arena arena = {0};
    struct process_spec template;
    struct message refusal = {.kind = MESSAGE_FAILED};
    struct error unheard;
    int root = -1;
    const bool is_ready = set_up(&arena, &template, &root, &refusal.error);

    for (int channel = -1; unix_receive(STDIN_FILENO, &(char){0}, 1, &channel) > 0; fd_close(&channel)) {
        if (!is_ready)
            (void)!message_send(channel, &refusal, -1, &unheard);
        else if (channel >= 0)
            spawn(&arena, &template, root, channel);
    }
    _exit(0);
}
