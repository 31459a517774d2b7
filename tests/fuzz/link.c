/* All that a microVM's guest says to the bridge, which has one job. It comes in pieces, as it might. */
#include "tests/fuzz/support/fuzz.h"

#include "base/fd.h"
#include "cmd/bridge/bridge.h"
#include "libcontainer-c/backend/deputy/guest_protocol.h"
#include "libcontainer-c/protocol/messages.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LINK, LINE, CHANNEL, INPUT, OUTPUT, ERRORS, PAIRS };
enum { BRIDGES, OURS };

/* Whatever reaches a deputy has the one size that it reads. */
static void check_packets(int fd, size_t size)
{
    for (ssize_t got; (got = recv(fd, NULL, 0, MSG_TRUNC)) > 0;)
        require((size_t)got == size);
}

static size_t count_bytes(int fd)
{
    char block[4096];
    size_t total = 0;

    for (ssize_t got; (got = read(fd, block, sizeof block)) > 0;)
        total += (size_t)got;
    return total;
}

/* A seed need not change with each release's greeting. */
static bool greet(struct bridge *bridge, int guest)
{
    const struct frame_header header = {.kind = FRAME_HELLO, .length = strlen(LINK_GREETING)};

    return fd_write_all(guest, &header, sizeof header) && fd_write_all(guest, LINK_GREETING, header.length) &&
           link_receive(&bridge->link) && bridge_hear_guest(bridge, &err);
}

static void hear(struct arena *arena, struct bridge *bridge, int pairs[PAIRS][2], struct bytes input)
{
    const part_list pieces = split_up(arena, input);
    size_t delivered = 0;

    FOR_EACH (piece, pieces) {
        require(fd_write_all(pairs[LINK][OURS], piece->data, piece->length) && link_receive(&bridge->link));

        const bool sound = bridge_hear_guest(bridge, &err);
        check_packets(pairs[LINE][OURS], sizeof(struct job_note));
        check_packets(pairs[CHANNEL][OURS], sizeof(struct message));
        delivered += count_bytes(pairs[OUTPUT][OURS]);
        require(delivered <= input.length && count_bytes(pairs[INPUT][OURS]) == 0);
        require(link_backlog(&bridge->link) <= 3 * input.length + MAX_FRAME_BYTES);
        FOR_EACH_IN_ARRAY (flow, bridge->jobs.items[0].flows)
            require(flow->held <= FLOW_WINDOW);
        if (!sound)
            return;
    }
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    struct bridge *bridge = arena_alloc(arena, 1, sizeof *bridge);
    int pairs[PAIRS][2];

    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    for (int i = 0; i < PAIRS; i++)
        require(socketpair(AF_UNIX,
                           (i == LINE || i == CHANNEL ? SOCK_SEQPACKET : SOCK_STREAM) | SOCK_NONBLOCK, 0,
                           pairs[i]) == 0);

    struct job job = {.id = 2,
                      .line = pairs[LINE][BRIDGES],
                      .channel = pairs[CHANNEL][BRIDGES],
                      .flows = {flow_sending(pairs[INPUT][BRIDGES], 2, STDIN_FILENO),
                                flow_receiving(arena, pairs[OUTPUT][BRIDGES], 2, STDOUT_FILENO),
                                flow_receiving(arena, pairs[ERRORS][BRIDGES], 2, STDERR_FILENO)}};
    bridge->link.fd = pairs[LINK][BRIDGES];
    bridge->last_id = job.id;
    LIST_PUSH(arena, bridge->jobs, job);

    /* Some input is under way, and nobody reads stderr any more. */
    require(fd_write_all(pairs[INPUT][OURS], "typed", 5) &&
            flow_serve(&bridge->jobs.items[0].flows[0], &bridge->link) == 5);
    fd_close(&pairs[ERRORS][OURS]);
    require(input.length % 16 == 15 || greet(bridge, pairs[LINK][OURS]));
    hear(arena, bridge, pairs, input);

    flows_close(bridge->jobs.items[0].flows);
    fd_close(&bridge->jobs.items[0].channel);
    fd_close(&pairs[LINE][BRIDGES]);
    fd_close(&pairs[LINK][BRIDGES]);
    for (int i = 0; i < PAIRS; i++)
        fd_close(&pairs[i][OURS]);
    arena_free(&bridge->link.arena);
}
