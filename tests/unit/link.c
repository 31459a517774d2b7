/* Descriptors that are queued on a link among other frames. */
#include "tests/unit/unit.h"

#include "base/fd.h"
#include "base/unix_message.h"
#include "libcontainer-c/protocol/link.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* A descriptor holds the number of the process that its frame names. */
static void queue_numbered_descriptor(struct link *link, uint32_t number)
{
    link_queue_descriptor(link, (struct frame_header){.kind = FRAME_STDIO, .process = number},
                          eventfd(number, EFD_CLOEXEC | EFD_NONBLOCK));
}

static void expect_descriptors(struct link *sender, struct link *receiver, uint32_t count)
{
    struct frame frame;
    eventfd_t held = 0;

    for (uint32_t next = 1, rounds = 0; next <= count; rounds++) {
        assert_true(rounds < 100 * count && link_flush(sender) && link_receive(receiver));
        while (link_take(receiver, &frame) == LINK_FRAME) {
            OWNED_FD passed = frame.header.kind == FRAME_STDIO ? fd_take(&receiver->descriptor) : -1;

            if (frame.header.kind != FRAME_STDIO)
                continue;
            assert_int_equal(eventfd_read(passed, &held), 0);
            assert_true(held == next && frame.header.process == next);
            next++;
        }
    }
    assert_true(link_flush(sender) && sender->descriptors.count == 0);
}

/* The sizes lie around that of the receiver's buffer, so that a read ends at each byte of a frame's header.
 */
static void each_descriptor_arrives_with_its_own_frame_wherever_a_read_ends(void **state)
{
    const size_t most = 2 * MAX_FRAME_BYTES + 16;
    char *filler = arena_alloc(&arena, most, 1);
    int ends[2];

    (void)state;
    assert_true(unix_pair(SOCK_STREAM, &ends[0], &ends[1], &err));

    struct link sender = link_open(ends[0], false);
    struct link receiver = link_open(ends[1], true);
    for (size_t size = most - 48; size <= most; size++) {
        link_send_pieces(&sender, 0, (struct bytes){filler, size});
        queue_numbered_descriptor(&sender, 1);
        queue_numbered_descriptor(&sender, 2);
        expect_descriptors(&sender, &receiver, 2);
    }

    /* These are more than the socket holds, so most wait in the queue. */
    for (uint32_t number = 1; number <= 40; number++) {
        link_send_pieces(&sender, 0, (struct bytes){filler, pick(most)});
        queue_numbered_descriptor(&sender, number);
    }
    expect_descriptors(&sender, &receiver, 40);
    link_close(&sender);
    link_close(&receiver);
}

SUITE(link, CASE(each_descriptor_arrives_with_its_own_frame_wherever_a_read_ends));
