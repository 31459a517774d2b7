/* Hands cells to a kernel, one at a time, and passes on what they show.
 *
 * Each cell writes to pipes of its own. So nothing that it prints can pass for a message, and what a process
 * that it left behind prints later cannot get into another cell's output. */
#include "cmd/agent/context/context.h"

#include "base/clock.h"
#include "base/fd.h"
#include "libcontainer-c/protocol/cell.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PIECE_BYTES = 16384, MAX_OLD_PIPES = 128 };

/* A line is often written in several calls. A little output waits this long for more, or for the cell's end.
 */
enum { LINGER_MS = 10, LITTLE_BYTES = 4096 };

/* A signal can fall between a shell's check for it and the start of its next command. So an interrupted cell
 * is interrupted again this often, but only while it holds up another. */
enum { INSIST_MS = 1000 };

/* The part of limits.output that is kept for the relay's own messages. */
enum { RESERVED_BYTES = 256 };

struct cell {
    struct arena arena;
    struct order order;
    struct bytes unsent; /* of what the kernel is to read */
    uint64_t room;
    bool is_armed, wants_interrupt, is_muted;
};

struct relay {
    struct kernel *kernel;
    struct cell running, waiting; /* one is absent if its `unsent.data` is NULL */
    uint32_t count;
    bool is_after_mark, is_in_message; /* where the kernel's events stand */
    int64_t linger_until_ms, interrupted_ms;
    int old_pipes[MAX_OLD_PIPES]; /* of earlier cells, the oldest first */
    size_t old_count;
};

static _Noreturn void give_up(const char *why)
{
    dprintf(STDERR_FILENO, "runcage: %s\n", why);
    _exit(255);
}

static void write_out(int stream, const char *bytes, size_t length)
{
    if (!fd_write_all(STDOUT_FILENO + stream, bytes, length))
        _exit(255);
}

static void announce(int stream, enum field_code code, const char *text)
{
    char message[64];
    const int length = snprintf(message, sizeof message, "%c%c%s%c%c", MARK, code, text, MARK, CODE_CLOSE);

    write_out(stream, message, (size_t)length);
}

/* Until the kernel is armed, the signal would be lost, or would kill a kernel that is still starting. */
static void interrupt(struct relay *relay)
{
    relay->interrupted_ms = clock_now_ms();
    relay->running.wants_interrupt = !relay->running.is_armed;
    if (!relay->running.is_armed)
        return;
    (void)kill(0, SIGINT);
    (void)!write(relay->kernel->interrupts, &relay->count, sizeof relay->count);
}

static void pass_on(struct relay *relay, int stream, const char *bytes, size_t length)
{
    struct cell *cell = &relay->running;

    if (cell->is_muted)
        return;
    if (length <= cell->room) {
        cell->room -= length;
        write_out(stream, bytes, length);
        return;
    }

    /* The warden has to see the cut on both streams, since it may have left half of a secret. */
    cell->is_muted = true;
    announce(1, CODE_LIMIT, "");
    announce(0, CODE_LIMIT, arena_format(&cell->arena, "%" PRIu64, cell->order.max_output));
    interrupt(relay);
}

static size_t unread_bytes(int pipe)
{
    int count = 0;

    return ioctl(pipe, FIONREAD, &count) == 0 ? (size_t)count : 0;
}

/* Takes only what the pipes hold now, since a process in the background may write without end. */
static void copy_output(struct relay *relay)
{
    relay->linger_until_ms = NEVER;
    for (int stream = 0; stream < 2; stream++) {
        const int pipe = relay->kernel->outlets[stream].reader;
        char piece[PIECE_BYTES], stuffed[2 * PIECE_BYTES];
        ssize_t got = 0;

        for (size_t left = unread_bytes(pipe);
             left > 0 && (got = read(pipe, piece, MIN(left, sizeof piece))) > 0; left -= (size_t)got) {
            size_t length = 0;

            for (ssize_t i = 0; i < got; i++) {
                stuffed[length++] = piece[i];
                if (piece[i] == (char)MARK)
                    stuffed[length++] = CODE_LITERAL;
            }
            pass_on(relay, stream, stuffed, length);
        }
    }
}

static void notice_output(struct relay *relay)
{
    const struct outlet *outlets = relay->kernel->outlets;

    if (unread_bytes(outlets[0].reader) + unread_bytes(outlets[1].reader) < LITTLE_BYTES)
        relay->linger_until_ms = clock_now_ms() + LINGER_MS;
    else
        copy_output(relay);
}

static void drop_cell(struct cell *cell)
{
    arena_free(&cell->arena);
    *cell = (struct cell){0};
}

static void close_old_pipe(struct relay *relay, size_t index)
{
    fd_close(&relay->old_pipes[index]);
    relay->old_count--;
    memmove(&relay->old_pipes[index], &relay->old_pipes[index + 1], (relay->old_count - index) * sizeof(int));
}

static void end_cell(struct relay *relay)
{
    struct error err;

    if (!relay->is_in_message)
        copy_output(relay);
    relay->is_in_message = false;
    relay->linger_until_ms = NEVER;
    announce(1, CODE_END, "");
    announce(0, CODE_END, "");
    drop_cell(&relay->running);
    FOR_EACH_IN_ARRAY (outlet, relay->kernel->outlets) {
        if (relay->old_count == MAX_OLD_PIPES)
            close_old_pipe(relay, 0);
        relay->old_pipes[relay->old_count++] = outlet->reader;
        fd_close(&outlet->writer);
    }
    if (!kernel_make_outlets(relay->kernel, &err))
        give_up(err.message);
}

static void begin_cell(struct relay *relay)
{
    struct cell *cell = &relay->running;

    *cell = relay->waiting;
    relay->waiting = (struct cell){0};
    relay->count++;

    /* The kernel reads the count, a space, and the order's own bytes. */
    char *text = arena_alloc(&cell->arena, cell->unsent.length + sizeof "4294967295 ", 1);
    const size_t lead = (size_t)sprintf(text, "%" PRIu32 " ", relay->count);
    memcpy(text + lead, cell->unsent.data, cell->unsent.length);
    cell->unsent = (struct bytes){text, lead + cell->unsent.length};
    cell->room = cell->order.max_output - MIN(cell->order.max_output, RESERVED_BYTES);

    const char *label = arena_format(&cell->arena, "%" PRIu32 " %" PRIu32, cell->order.id, relay->count);
    announce(0, CODE_BEGIN, label);
    announce(1, CODE_BEGIN, label);
}

static void feed_kernel(struct relay *relay)
{
    struct bytes *unsent = &relay->running.unsent;
    const ssize_t wrote = write(relay->kernel->cells, unsent->data, unsent->length);

    if (wrote > 0)
        *unsent = (struct bytes){unsent->data + wrote, unsent->length - (size_t)wrote};
}

/* Returns whether the code is to be passed on. What was printed before a message goes out before it. */
static bool hear_code(struct relay *relay, char code)
{
    struct cell *cell = &relay->running;

    if (code == CODE_ARMED && cell->unsent.data && !cell->is_armed) {
        cell->is_armed = true;
        if (cell->wants_interrupt)
            interrupt(relay);
    }
    if (!cell->is_armed || code == CODE_ARMED || code == CODE_BEGIN || code == CODE_LIMIT)
        return false;
    if (code == CODE_END) {
        end_cell(relay);
        return false;
    }
    if (!relay->is_in_message)
        copy_output(relay);
    relay->is_in_message = code != CODE_CLOSE;
    return true;
}

/* Returns whether there was anything to read. */
static bool hear_events(struct relay *relay)
{
    char piece[PIECE_BYTES], passed[PIECE_BYTES + 1];
    const ssize_t got = read(relay->kernel->events, piece, sizeof piece);
    size_t length = 0;

    for (ssize_t i = 0; i < got; i++) {
        const bool is_code = relay->is_after_mark;

        relay->is_after_mark = piece[i] == (char)MARK;
        if (relay->is_after_mark)
            continue;
        if (is_code && (piece[i] == CODE_END || !relay->is_in_message) && length > 0) {
            pass_on(relay, 0, passed, length);
            length = 0;
        }
        if (is_code ? !hear_code(relay, piece[i]) : !relay->is_in_message)
            continue;
        if (is_code)
            passed[length++] = (char)MARK;
        passed[length++] = piece[i];
    }
    if (length > 0)
        pass_on(relay, 0, passed, length);
    return got > 0;
}

static void read_input(void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        const ssize_t got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, (char *)bytes + done, length - done));

        if (got <= 0)
            give_up("the context has lost its warden");
        done += (size_t)got;
    }
}

/* The warden abandons a cell before it sends another. So one can wait here only behind a cell that has been
 * interrupted and has not ended yet. */
static void hear_order(struct relay *relay)
{
    struct cell *waiting = &relay->waiting;
    struct order order;

    read_input(&order, sizeof order);
    if (order.kind == ORDER_CELL) {
        drop_cell(waiting);
        waiting->order = order;
        waiting->unsent = (struct bytes){arena_alloc(&waiting->arena, order.length, 1), order.length};
        read_input(waiting->unsent.data, order.length);
    } else if (waiting->unsent.data) {
        drop_cell(waiting);
        interrupt(relay);
    } else if (relay->running.unsent.data) {
        relay->running.is_muted |= order.kind == ORDER_ABANDON;
        interrupt(relay);
    }
}

/* Reading keeps a process in the background from blocking, and from dying of SIGPIPE. */
static void discard_old_output(struct relay *relay, const struct pollfd *polled)
{
    char piece[4 * PIECE_BYTES];

    for (size_t i = relay->old_count; i-- > 0;)
        if (polled[i].revents && read(relay->old_pipes[i], piece, sizeof piece) == 0)
            close_old_pipe(relay, i);
}

static bool has_died(struct relay *relay, int *status)
{
    (void)!read(relay->kernel->deaths, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo));
    if (waitpid(relay->kernel->pid, status, WNOHANG) <= 0)
        return false;
    for (size_t left = unread_bytes(relay->kernel->events); left > 0 && hear_events(relay);)
        left -= MIN(left, PIECE_BYTES);
    if (relay->running.unsent.data && !relay->is_in_message)
        copy_output(relay);
    return true;
}

static int64_t when_to_insist(const struct relay *relay)
{
    return relay->waiting.unsent.data && relay->running.unsent.data ? relay->interrupted_ms + INSIST_MS
                                                                    : NEVER;
}

enum { ORDERS, DEATHS, EVENTS, CELLS, OUTPUT, ERRORS, OLD_PIPES };

static void await_work(const struct relay *relay, struct pollfd *polled)
{
    const struct kernel *kernel = relay->kernel;
    const bool lingers = relay->linger_until_ms != NEVER;
    const bool takes_output = relay->running.unsent.data && !relay->is_in_message && !lingers;

    polled[ORDERS] = (struct pollfd){STDIN_FILENO, POLLIN, 0};
    polled[DEATHS] = (struct pollfd){kernel->deaths, POLLIN, 0};
    polled[EVENTS] = (struct pollfd){kernel->events, POLLIN, 0};
    polled[CELLS] = (struct pollfd){relay->running.unsent.length > 0 ? kernel->cells : -1, POLLOUT, 0};
    for (int stream = 0; stream < 2; stream++)
        polled[OUTPUT + stream] =
            (struct pollfd){takes_output ? kernel->outlets[stream].reader : -1, POLLIN, 0};
    for (size_t i = 0; i < relay->old_count; i++)
        polled[OLD_PIPES + i] = (struct pollfd){relay->old_pipes[i], POLLIN, 0};

    const int timeout_ms = clock_timeout_until(MIN(relay->linger_until_ms, when_to_insist(relay)));
    if (poll(polled, OLD_PIPES + relay->old_count, timeout_ms) < 0 && errno != EINTR)
        give_up("the context cannot wait for its program");
}

int relay_serve(struct kernel *kernel)
{
    struct relay relay = {.kernel = kernel, .linger_until_ms = NEVER};
    struct pollfd polled[OLD_PIPES + MAX_OLD_PIPES];
    int status = 0;

    for (;;) {
        await_work(&relay, polled);
        discard_old_output(&relay, polled + OLD_PIPES);
        if (polled[DEATHS].revents && has_died(&relay, &status))
            return status;
        if (polled[OUTPUT].revents || polled[ERRORS].revents)
            notice_output(&relay);
        else if (clock_now_ms() >= relay.linger_until_ms)
            copy_output(&relay);
        if (polled[EVENTS].revents)
            hear_events(&relay);
        if (clock_now_ms() >= when_to_insist(&relay))
            interrupt(&relay);
        if (polled[ORDERS].revents)
            hear_order(&relay);
        if (!relay.running.unsent.data && relay.waiting.unsent.data)
            begin_cell(&relay);
        if (relay.running.unsent.length > 0)
            feed_kernel(&relay);
    }
}
