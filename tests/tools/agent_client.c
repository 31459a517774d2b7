/* agent_client AGENT CGROUP FIRST [STEP...]: plays the host to an agent on this kernel, in a bundle's
 * directory.
 *
 * FIRST is a shell script, which becomes the sandbox's first process. The steps are taken in turn while it
 * runs: "ps", "signal NUMBER" for the first process, "terminal SCRIPT" with a line typed at it, "hang-up
 * SCRIPT" at a terminal that hangs up once it shows something, or a script. All processes share one link, and
 * the client prints how each ended. */
#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/protocol/process_spec.h"
#include "libcontainer-c/protocol/report.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_PROCESSES = 32 };

static struct arena arena;
static struct error err;
static struct sandbox_spec sandbox;
static struct link control;
static enum awaited awaited[MAX_PROCESSES];
static const char *endings[MAX_PROCESSES];

static void check(bool done, const char *what)
{
    if (done)
        return;
    dprintf(STDERR_FILENO, "agent_client: cannot %s: %s\n", what, err.message);
    exit(1);
}

static void hear_agent(void)
{
    struct frame frame;
    struct report report;

    check(link_flush(&control), "send frames");

    struct pollfd event = link_interest(&control);
    check(poll(&event, 1, -1) == 1 && link_receive(&control), "hear the agent");
    while (link_take(&control, &frame) == LINK_FRAME) {
        const uint32_t id = frame.header.process;

        check(id < MAX_PROCESSES && report_read(&frame, &awaited[id], &report), "read a report");
        if (report.kind == FRAME_READY) {
            link_send_number(&control, FRAME_START, id, 0);
            awaited[id] = AWAIT_STARTED;
        } else if (report.kind == FRAME_FAILED) {
            endings[id] = arena_format(&arena, "failed: %s", report.error.message);
        } else if (report.kind == FRAME_EXITED && !endings[id]) {
            endings[id] =
                arena_format(&arena, "%s %d", report.signal ? "signaled" : "exited", report.exit_status);
        }
    }
}

/* `terminal` is -1 for the client's own standard I/O. */
static void start(uint32_t id, const char *script, int terminal)
{
    struct process_config process = *sandbox.config.process;
    const struct process_spec spec = {.config.process = &process,
                                      .first = id == 0,
                                      .has_reaper = id == 0,
                                      .sandbox = id == 0 ? &sandbox : NULL};

    process.args = (string_list){(const char *[]){"sh", "-c", script}, 3, 0};
    process.terminal = terminal >= 0;
    check(link_flush(&control), "send frames");
    for (uint8_t fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        check(frame_pass(control.fd, (struct frame_header){FRAME_STDIO, fd, 0, id},
                         terminal >= 0 ? terminal : fd),
              "pass standard I/O");
    link_send_pieces(&control, id, process_spec_pack(&arena, &spec));
    link_send(&control, FRAME_SPAWN, id, NULL, 0);
    awaited[id] = AWAIT_READY;
    while (awaited[id] != AWAIT_EXIT && !endings[id])
        hear_agent();
}

static void finish(uint32_t id)
{
    while (!endings[id])
        hear_agent();
    dprintf(STDOUT_FILENO, "%s\n", endings[id]);
    link_send(&control, FRAME_DROP, id, NULL, 0);
    check(link_flush(&control), "send frames");
}

static void print_to_end(int fd)
{
    char block[4096];

    for (ssize_t got; (got = read(fd, block, sizeof block)) > 0;)
        check(fd_write_all(STDOUT_FILENO, block, (size_t)got), "print");
}

static void take_step(uint32_t id, const char *step)
{
    int ends[2];

    check(id < MAX_PROCESSES && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "make a socket");

    OWNED_FD ours = ends[0];
    OWNED_FD agents = ends[1];
    if (text_starts_with(step, "signal ")) {
        link_send_number(&control, FRAME_SIGNAL_GROUP, 0, strtol(strchr(step, ' '), NULL, 10));
    } else if (text_equal(step, "ps")) {
        check(frame_pass(control.fd, (struct frame_header){.kind = FRAME_LIST}, agents), "ask for the table");
        fd_close(&agents);
        print_to_end(ours);
    } else if (text_starts_with(step, "terminal ")) {
        start(id, strchr(step, ' '), agents);
        fd_close(&agents);
        check(fd_write_all(ours, "typed\n", 6), "type");
        print_to_end(ours);
        finish(id);
    } else if (text_starts_with(step, "hang-up ")) {
        start(id, strchr(step, ' '), agents);
        check(read(ours, &(char){0}, 1) == 1 && shutdown(ours, SHUT_WR) == 0, "hang up");
        finish(id);
    } else {
        start(id, step, -1);
        finish(id);
    }
}

int main(int argc, char **argv)
{
    struct bytes text;
    int ends[2];
    int status = 0;

    check(argc > 3 && file_read(&arena, AT_FDCWD, "config.json", JSON_MAX_BYTES, &text, &err) &&
              config_parse(&arena, "config.json", text, &sandbox.config, &err) &&
              socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0,
          "begin");
    sandbox.config.cgroups_path = argv[2];

    const pid_t agent = fork();
    if (agent == 0) {
        if (dup2(ends[1], STDIN_FILENO) == 0 && chdir(sandbox.config.root.path) == 0)
            execl(argv[1], argv[1], "native", NULL);
        _exit(127);
    }
    close(ends[1]);
    control = link_open(ends[0], false);
    start(0, argv[3], -1);
    for (int i = 4; i < argc; i++)
        take_step((uint32_t)i, argv[i]);
    finish(0);
    return waitpid(agent, &status, 0) == agent && status == 0 ? 0 : 1;
}
