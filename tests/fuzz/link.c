/* All that an agent says to the host about one process. It comes in pieces, as it might. It is read once as
 * from gVisor, straight by the proxy's reader, and once as from a microVM, through the bridge. */
#include "tests/fuzz/support/fuzz.h"

#include "base/fd.h"
#include "cmd/agent/bridge/bridge.h"
#include "libcontainer-c/protocol/report.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

enum { GUEST, PROXY, INPUT, OUTPUT, ERRORS, DIRECT, PAIRS };
enum { HOSTS, OURS };
enum { PROCESS_ID = 2 };

struct proxy {
    struct link link;
    enum awaited awaited;
    bool has_ended;
};

static void check_report(const struct report *report, enum awaited before)
{
    const size_t digits = strnlen(report->code.hex, sizeof report->code.hex);
    const size_t length = strnlen(report->error.message, sizeof report->error.message);

    require(report->kind > FRAME_HELLO && report->kind <= FRAME_EXITED && report->kind != FRAME_DRAINING);
    const bool has_code = report->kind == FRAME_READY && before == AWAIT_READY;

    require(digits == (has_code ? sizeof report->code.hex - 1 : 0) || (digits == 0 && report->pid > 0));
    require(report->pid == 0 || (has_code && report->pid <= INT32_MAX));
    require(strspn(report->code.hex, "0123456789abcdef") == digits);
    require(length < sizeof report->error.message &&
            is_harmless_text((struct bytes){(char *)report->error.message, length}));
    require(report->exit_status >= 0 && report->exit_status <= 255 && report->signal < NSIG);
    require(report->signal == 0 || report->exit_status == 128 + report->signal);
    require((report->kind != FRAME_STARTED && report->kind != FRAME_EXEC_FAILED) || before == AWAIT_STARTED);
}

/* The warden answers at once, with a command or with the start. */
static void hear_as_proxy(struct proxy *proxy)
{
    struct frame frame;
    struct report report;
    enum link_result result = LINK_EMPTY;

    require(proxy->has_ended || link_receive(&proxy->link));
    while (!proxy->has_ended && (result = link_take(&proxy->link, &frame)) == LINK_FRAME) {
        const enum awaited before = proxy->awaited;

        proxy->has_ended = !report_read(&frame, &proxy->awaited, &report);
        if (proxy->has_ended)
            return;
        check_report(&report, before);
        require(proxy->awaited == before || proxy->awaited == before + 1);
        if (proxy->awaited == AWAIT_COMMAND || proxy->awaited == AWAIT_START)
            proxy->awaited++;
    }
    proxy->has_ended |= result == LINK_FRAME_TOO_LONG;
}

static size_t count_bytes(int fd)
{
    char block[4096];
    size_t total = 0;

    for (ssize_t got; (got = read(fd, block, sizeof block)) > 0;)
        total += (size_t)got;
    return total;
}

/* So a seed need not change with each release's greeting. */
static bool greet(struct bridge *bridge, int guest)
{
    const struct frame_header header = {.kind = FRAME_HELLO, .length = strlen(AGENT_GREETING)};

    return fd_write_all(guest, &header, sizeof header) &&
           fd_write_all(guest, AGENT_GREETING, header.length) && link_receive(&bridge->guest) &&
           bridge_hear_guest(bridge, &err);
}

static void hear_through_bridge(struct arena *arena, int pairs[PAIRS][2], struct proxy *proxy,
                                struct bytes input)
{
    struct link client = link_open(fd_take(&pairs[PROXY][OURS]), true);
    struct route route = {.id = PROCESS_ID,
                          .client = &client,
                          .flows = {flow_sending(fd_take(&pairs[INPUT][HOSTS]), PROCESS_ID, STDIN_FILENO)}};
    struct bridge bridge = {.guest = link_open(fd_take(&pairs[GUEST][HOSTS]), false),
                            .routes = {&route, 1, 1},
                            .last_id = PROCESS_ID};
    const part_list pieces = split_up(arena, input);
    size_t delivered = 0;
    bool sound = true;

    route.flows[STDOUT_FILENO] =
        flow_receiving(arena, fd_take(&pairs[OUTPUT][HOSTS]), PROCESS_ID, STDOUT_FILENO);
    route.flows[STDERR_FILENO] =
        flow_receiving(arena, fd_take(&pairs[ERRORS][HOSTS]), PROCESS_ID, STDERR_FILENO);

    /* Some input is under way, and nobody reads stderr any more. */
    require(fd_write_all(pairs[INPUT][OURS], "typed", 5) && flow_serve(&route.flows[0], &bridge.guest) == 5);
    fd_close(&pairs[ERRORS][OURS]);
    require(input.length % 16 == 15 || greet(&bridge, pairs[GUEST][OURS]));
    for (size_t i = 0; sound && i < pieces.count; i++) {
        require(fd_write_all(pairs[GUEST][OURS], pieces.items[i].data, pieces.items[i].length) &&
                link_receive(&bridge.guest));
        sound = bridge_hear_guest(&bridge, &err);
        hear_as_proxy(proxy);
        delivered += count_bytes(pairs[OUTPUT][OURS]);
        require(delivered <= input.length && count_bytes(pairs[INPUT][OURS]) == 0);
        require(bridge.guest.queue.count <= 3 * input.length + MAX_FRAME_BYTES);
        FOR_EACH_IN_ARRAY (flow, route.flows)
            require(flow->held <= STREAM_WINDOW);
    }
    flows_close(route.flows);
    link_close(&client);
    link_close(&bridge.guest);
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    const enum awaited first = input.length % 2 ? AWAIT_VACANT : AWAIT_READY;
    const part_list pieces = split_up(arena, input);
    int pairs[PAIRS][2];

    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    for (int i = 0; i < PAIRS; i++)
        require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pairs[i]) == 0);

    struct proxy direct = {link_open(fd_take(&pairs[DIRECT][HOSTS]), false), first, false};
    for (size_t i = 0; !direct.has_ended && i < pieces.count; i++) {
        require(fd_write_all(pairs[DIRECT][OURS], pieces.items[i].data, pieces.items[i].length));
        hear_as_proxy(&direct);
    }
    link_close(&direct.link);

    struct proxy bridged = {link_open(fd_take(&pairs[PROXY][HOSTS]), false), first, false};
    hear_through_bridge(arena, pairs, &bridged, input);
    link_close(&bridged.link);
    for (int i = 0; i < PAIRS; i++)
        fd_close(&pairs[i][OURS]);
}
