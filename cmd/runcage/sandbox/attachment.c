/* Output is written by a thread of its own. The caller's stdout is shared with other programs, so it cannot
 * be made non-blocking, and a slow reader must hold up neither input nor signals. */
#include "cmd/runcage/sandbox/attachment.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/output.h"
#include "base/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

enum { LEAVING_KEY = 0x1d /* Ctrl-] */, USUAL_ROWS = 24, USUAL_COLUMNS = 80, STUCK_READER_MS = 2000 };

static const int passed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

struct link {
    const struct attachment *attachment;
    struct attachment_result *result;
    int signals, output_ended;
    bool is_raw, has_left;
    bool streams_meet; /* stdout and stderr are the same file */
    struct termios cooked;

    enum { INPUT_AWAITED, INPUT_HELD, INPUT_CLOSED } input;
    char *block;
    size_t length;
    bool input_ends; /* after the block */

    /* It goes up before and after each write, so it is odd during one. */
    atomic_uint write_count;

    /* A signal that asks to stop, and when to look whether the same write is still under way. */
    int stop_signal;
    int64_t stop_check_ms;
    unsigned stop_write_count;
};

void attachment_measure_terminal(struct session_request *request)
{
    struct winsize window = {0};

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && window.ws_row == 0; fd++)
        (void)ioctl(fd, TIOCGWINSZ, &window);
    request->rows = window.ws_row ? window.ws_row : USUAL_ROWS;
    request->columns = window.ws_col ? window.ws_col : USUAL_COLUMNS;
}

static bool write_message(struct link *link, const struct session_message *message)
{
    const struct attachment *attachment = link->attachment;
    struct attachment_result *result = link->result;
    const bool is_error = message->kind == SESSION_STDERR;
    const struct bytes bytes = message->payload;

    if ((!is_error && message->kind != SESSION_STDOUT) || bytes.length == 0)
        return true;
    link->write_count++;
    if (!output_write(is_error ? attachment->errors : attachment->output, bytes.data, bytes.length)) {
        result->ending = ATTACHMENT_UNWRITABLE;
        result->write_error = errno;
        result->unwritable = is_error ? "stderr" : "stdout";
    }
    link->write_count++;
    if (is_error || link->streams_meet)
        result->mid_line = bytes.data[bytes.length - 1] != '\n';
    return result->ending != ATTACHMENT_UNWRITABLE;
}

static void *write_output(void *subject)
{
    struct link *link = subject;
    struct session_message message;

    do
        session_receive(link->attachment->connection, &message);
    while (message.kind != SESSION_END && write_message(link, &message));
    if (message.kind == SESSION_END)
        link->result->end = message.end;
    (void)eventfd_write(link->output_ended, 1);
    return NULL;
}

static void make_raw(struct link *link)
{
    struct termios raw = link->cooked;

    cfmakeraw(&raw);
    link->is_raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
}

static void restore_terminal(const struct link *link)
{
    if (link->is_raw)
        (void)tcsetattr(STDIN_FILENO, TCSANOW, &link->cooked);
}

/* The connection closes with this process, and the warden then kills a command that is not detached. */
static _Noreturn void die_of(const struct link *link, int signal)
{
    restore_terminal(link);
    signals_reset();
    (void)raise(signal);
    _exit(128 + signal);
}

/* A command that has just ended needs no signal, and its end is on the way. */
static bool tell_command(const struct attachment *attachment, struct session_request request)
{
    OWNED_ARENA arena = {0};
    struct session_end end;
    OWNED_FD connection = lasting_connect(&attachment->call->runtime, attachment->id, &end.error);

    request.pid = attachment->pid;
    return connection >= 0 &&
           (session_call(&arena, connection, &request, NULL, &end) || end.status == SESSION_NO_PROCESS);
}

static void follow_size(const struct attachment *attachment)
{
    struct session_request request = {.ask = ASK_RESIZE};

    attachment_measure_terminal(&request);
    (void)tell_command(attachment, request);
}

static void pass_signal_on(struct link *link, const struct signalfd_siginfo *caught)
{
    const int signal = (int)caught->ssi_signo;
    const struct session_request request = {.ask = ASK_SIGNAL, .to_group = true, .number = caught->ssi_signo};

    if (!link->attachment->owns_command || !tell_command(link->attachment, request))
        die_of(link, signal);
    if (signal == SIGINT && caught->ssi_code == SI_KERNEL)
        link->result->interrupt = INTERRUPT_SIGNALED;
    if (signal == SIGUSR1 || signal == SIGUSR2)
        return;
    link->stop_signal = signal;
    link->stop_check_ms = clock_now_ms() + STUCK_READER_MS;
    link->stop_write_count = link->write_count;
}

static void handle_signals(struct link *link)
{
    struct signalfd_siginfo caught;

    while (read(link->signals, &caught, sizeof caught) == sizeof caught) {
        /* A shell gives the terminal its own settings while a job is stopped. */
        if (caught.ssi_signo == SIGCONT && link->is_raw)
            make_raw(link);
        if (caught.ssi_signo == SIGCONT || caught.ssi_signo == SIGWINCH)
            follow_size(link->attachment);
        else
            pass_signal_on(link, &caught);
    }
}

/* The command's end comes after its output, so with a reader that takes nothing it would never be heard of.
 */
static void give_up_on_stuck_reader(struct link *link)
{
    if (link->write_count % 2 == 1 && link->write_count == link->stop_write_count)
        die_of(link, link->stop_signal);
    link->stop_check_ms = NEVER;
}

static void heed_keys(struct link *link)
{
    if (memchr(link->block, link->cooked.c_cc[VINTR], link->length))
        link->result->interrupt = INTERRUPT_RELAYED;
    if (link->attachment->owns_command || !memchr(link->block, LEAVING_KEY, link->length))
        return;
    link->has_left = true;
    link->input = INPUT_CLOSED;
    (void)shutdown(link->attachment->connection, SHUT_RDWR);
}

/* A terminal cannot be closed for input alone, so the end of piped input is typed. In the middle of a line
 * Ctrl-D only ends that line, and a second one is needed. */
static void type_end_of_file(struct link *link)
{
    const bool mid_line = link->length > 0 && link->block[link->length - 1] != '\n';

    link->length = !link->attachment->terminal || link->is_raw ? 0 : mid_line ? 2 : 1;
    memset(link->block, CEOF, link->length);
}

static void read_input(struct link *link)
{
    const ssize_t got = read(STDIN_FILENO, link->block, MAX_SESSION_PAYLOAD);

    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;

    /* A terminal that has hung up ends its input with EIO. */
    if (got < 0 && errno != EIO)
        link->result->read_error = errno;
    link->input_ends = got <= 0;
    if (link->input_ends)
        type_end_of_file(link);
    else
        link->length = (size_t)got;
    link->input = INPUT_HELD;
    if (link->is_raw)
        heed_keys(link);
}

/* Sending fails only if the warden has closed the connection, and its last message then says why. */
static void send_input(struct link *link)
{
    const int connection = link->attachment->connection;
    const bool sent =
        (link->length == 0 || session_send(connection, SESSION_INPUT, link->block, link->length)) &&
        (!link->input_ends || session_send(connection, SESSION_INPUT_END, NULL, 0));

    link->input = sent && !link->input_ends ? INPUT_AWAITED : INPUT_CLOSED;
}

static void serve_until_output_ends(struct link *link)
{
    enum { ENDED, SIGNALS, READ, SEND, WATCHED };

    for (;;) {
        struct pollfd events[WATCHED] = {
            [ENDED] = {.fd = link->output_ended, .events = POLLIN},
            [SIGNALS] = {.fd = link->signals, .events = POLLIN},
            [READ] = {.fd = link->input == INPUT_AWAITED ? STDIN_FILENO : -1, .events = POLLIN},
            [SEND] = {.fd = link->input == INPUT_HELD ? link->attachment->connection : -1, .events = POLLOUT},
        };

        (void)poll(events, WATCHED, clock_timeout_until(link->stop_check_ms));
        if (events[ENDED].revents)
            return;
        if (events[SIGNALS].revents)
            handle_signals(link);
        if (events[READ].revents)
            read_input(link);
        if (events[SEND].revents)
            send_input(link);
        if (clock_now_ms() >= link->stop_check_ms)
            give_up_on_stuck_reader(link);
    }
}

/* A signal that the caller has had ignored, as nohup does with SIGHUP, stays ignored. */
static int hold_signals(bool terminal)
{
    struct sigaction action;
    sigset_t held;

    sigemptyset(&held);
    FOR_EACH_IN_ARRAY (passed, passed_signals)
        if (sigaction(*passed, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, *passed);
    if (terminal) {
        sigaddset(&held, SIGWINCH);
        sigaddset(&held, SIGCONT);
    }
    sigprocmask(SIG_BLOCK, &held, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool are_same_file(int first, int second)
{
    struct stat statuses[2];

    return fstat(first, &statuses[0]) == 0 && fstat(second, &statuses[1]) == 0 &&
           same_file(&statuses[0], &statuses[1]);
}

bool attachment_run(const struct attachment *attachment, struct attachment_result *result, struct error *err)
{
    OWNED_FD signals = hold_signals(attachment->terminal);
    OWNED_FD output_ended = eventfd(0, EFD_CLOEXEC);
    struct link link = {.attachment = attachment,
                        .result = result,
                        .signals = signals,
                        .output_ended = output_ended,
                        .streams_meet = are_same_file(attachment->output, attachment->errors),
                        .input = attachment->sends_input ? INPUT_AWAITED : INPUT_CLOSED,
                        .stop_check_ms = NEVER};
    pthread_t writer;

    *result = (struct attachment_result){0};
    if (signals < 0 || output_ended < 0)
        return fail_errno(err, "attach to the command");
    if (attachment->sends_input)
        link.block = arena_alloc(attachment->call->arena, MAX_SESSION_PAYLOAD, 1);
    if (attachment->sends_input && attachment->terminal && tcgetattr(STDIN_FILENO, &link.cooked) == 0)
        make_raw(&link);
    if (attachment->terminal && !attachment->owns_command)
        follow_size(attachment);

    const int failure = pthread_create(&writer, NULL, write_output, &link);
    if (failure == 0) {
        serve_until_output_ends(&link);
        pthread_join(writer, NULL);
    }
    restore_terminal(&link);
    signals_unblock();
    if (link.has_left)
        result->ending = ATTACHMENT_LEFT;
    errno = failure;
    return failure == 0 || fail_errno(err, "attach to the command");
}
