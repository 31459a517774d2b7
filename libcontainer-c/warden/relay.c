#include "libcontainer-c/warden/relay.h"

#include "base/clock.h"
#include "base/fd.h"
#include "libcontainer-c/linux/terminal.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <unistd.h>

/* A terminal holds more than FIONREAD shows, but less than this. Still more can only come from a process that
 * lives on, and it is not waited for. */
enum { MAX_LEFT_BEHIND = 1 << 20, COLLECT_BYTES = 4096, READER_PATIENCE_MS = 30000 };

/* The most that a terminal in canonical mode holds. */
enum { MAX_LINE_BYTES = 4096 };

static int copy_of(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static bool connect_stream(struct relay *relay, int which, int from, int to, struct error *err)
{
    relay->streams[which] = stream_between(relay->arena, copy_of(from), copy_of(to));
    relay->active = true;
    return (relay->streams[which].from >= 0 && relay->streams[which].to >= 0) ||
           fail_errno(err, "set up the relay");
}

static bool open_output(struct relay *relay, int fd, int *workloads_end, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "pipe");

    OWNED_FD ours = ends[0];
    *workloads_end = ends[1];
    if (fcntl(ours, F_SETFL, O_NONBLOCK) < 0)
        return fail_errno(err, "pipe");
    relay->watches_reader[fd] = true;
    return connect_stream(relay, fd, ours, relay->callers[fd], err);
}

/* A descriptor that the caller had closed is /dev/null too, but cannot be written to. */
static bool lead_to_one_place(int output, int errors)
{
    struct stat first;
    struct stat second;

    return fstat(output, &first) == 0 && fstat(errors, &second) == 0 && same_file(&first, &second) &&
           ((fcntl(output, F_GETFL) & O_ACCMODE) == O_RDONLY) ==
               ((fcntl(errors, F_GETFL) & O_ACCMODE) == O_RDONLY);
}

static bool open_pipes(struct relay *relay, int stdio[3], struct error *err)
{
    if (!input_open(relay->arena, &relay->input, relay->callers[STREAM_INPUT], &stdio[STDIN_FILENO], err) ||
        !open_output(relay, STDOUT_FILENO, &stdio[STDOUT_FILENO], err))
        return false;

    /* What is typed after `create` has returned is meant for the shell. */
    if (relay->detached && isatty(relay->callers[STREAM_INPUT]))
        input_close(&relay->input);

    /* Two streams to one place share a pipe, which keeps them in order. */
    if (!lead_to_one_place(relay->callers[STREAM_OUTPUT], relay->callers[STREAM_ERRORS]))
        return open_output(relay, STDERR_FILENO, &stdio[STDERR_FILENO], err);
    stdio[STDERR_FILENO] = copy_of(stdio[STDOUT_FILENO]);
    return stdio[STDERR_FILENO] >= 0 || fail_errno(err, "set up the relay");
}

bool relay_open(struct arena *arena, struct relay *relay, const struct plan *plan, struct relay_caller caller,
                int stdio[3], struct error *err)
{
    *relay = NO_RELAY;
    relay->arena = arena;
    relay->secrets = plan->sandbox.secrets;
    relay->detached = caller.detached;
    relay->cap = plan->sandbox.limits[LIMIT_OUTPUT];
    stdio[STDIN_FILENO] = stdio[STDOUT_FILENO] = stdio[STDERR_FILENO] = -1;
    if (caller.stdio)
        memcpy(relay->callers, caller.stdio, sizeof relay->callers);
    streams_prepare();
    if (caller.console_socket) {
        relay->console = unix_connect(AT_FDCWD, caller.console_socket, err);
        return relay->console >= 0 || fail_within(err, "console socket");
    }
    return !plan->sandbox.enforced || plan->process.config.terminal || open_pipes(relay, stdio, err);
}

static bool make_raw(int terminal, tcflag_t output_flags, struct error *err)
{
    struct termios settings;

    if (tcgetattr(terminal, &settings) < 0)
        return fail_errno(err, "read the terminal's settings");
    cfmakeraw(&settings);
    settings.c_oflag |= output_flags;
    return tcsetattr(terminal, TCSANOW, &settings) == 0 || fail_errno(err, "make the terminal raw");
}

/* The engine gets a second terminal, which passes bytes through untouched. As its session's leader we
 * are told when the engine resizes it. */
static bool serve_engine(struct relay *relay, struct error *err)
{
    OWNED_FD engines = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);

    if (engines < 0 || ioctl(engines, TIOCSPTLCK, &(int){0}) < 0)
        return fail_errno(err, "create a terminal for the engine");
    relay->for_engine = true;
    relay->outer = terminal_open_peer(engines, err);
    if (relay->outer < 0 || !make_raw(relay->outer, 0, err))
        return false;
    terminal_copy_size(relay->master, relay->outer);
    if (ioctl(relay->outer, TIOCSCTTY, 0) < 0 || fcntl(relay->outer, F_SETFL, O_NONBLOCK) < 0)
        return fail_errno(err, "take control of the engine's terminal");
    return connect_stream(relay, STREAM_INPUT, relay->outer, relay->master, err) &&
           connect_stream(relay, STREAM_OUTPUT, relay->master, relay->outer, err) &&
           terminal_send(relay->console, engines, err);
}

/* A terminal that becomes raw turns each Ctrl-D that was typed ahead into a NUL, and the workload would wait
 * for an end of input that never comes. So the complete lines are read first, and each Ctrl-D is put back. */
static void take_typed_lines(struct relay *relay, cc_t end_of_file)
{
    struct pollfd terminal = {.fd = STDIN_FILENO, .events = POLLIN};
    struct stream *keys = &relay->streams[STREAM_INPUT];
    char line[MAX_LINE_BYTES];

    while (keys->end < STREAM_READ_BYTES && poll(&terminal, 1, 0) > 0 && terminal.revents == POLLIN) {
        const ssize_t got = read_briefly(STDIN_FILENO, line, sizeof line);

        if (got < 0)
            return;
        stream_append(relay->arena, keys, line, (size_t)got);
        keys->filled += (size_t)got;
        if (got == 0 || line[got - 1] != '\n')
            stream_append(relay->arena, keys, (const char *)&end_of_file, 1);
    }
}

/* As in runc, line ends are left to the caller's terminal, so that redirected output has plain ones. */
static bool serve_caller(struct relay *relay, struct error *err)
{
    struct termios inner;

    if (tcgetattr(relay->master, &inner) < 0)
        return fail_errno(err, "read the terminal's settings");
    inner.c_oflag &= ~(tcflag_t)ONLCR;
    if (tcsetattr(relay->master, TCSANOW, &inner) < 0)
        return fail_errno(err, "set up the terminal");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && relay->outer < 0; fd++)
        if (isatty(fd))
            relay->outer = copy_of(fd);
    relay_follow_size(relay);
    relay->restores_outer = tcgetattr(STDIN_FILENO, &relay->outer_settings) == 0;
    if (!connect_stream(relay, STREAM_INPUT, STDIN_FILENO, relay->master, err))
        return false;
    if (relay->restores_outer && (relay->outer_settings.c_lflag & ICANON))
        take_typed_lines(relay, inner.c_cc[VEOF]);
    return (!relay->restores_outer || make_raw(STDIN_FILENO, OPOST, err)) &&
           connect_stream(relay, STREAM_OUTPUT, relay->master, STDOUT_FILENO, err);
}

bool relay_take_terminal(struct relay *relay, int *master, bool counted, struct error *err)
{
    OWNED_FD taken = fd_take(master);
    bool served = true;

    if (taken >= 0 && relay->console >= 0 && !counted) {
        served = terminal_send(relay->console, taken, err);
    } else if (taken >= 0) {
        relay->master = fd_take(&taken);
        relay->held_open = terminal_open_peer(relay->master, err);
        served = relay->held_open >= 0 &&
                 (fcntl(relay->master, F_SETFL, O_NONBLOCK) == 0 || fail_errno(err, "set up the terminal")) &&
                 (relay->console >= 0 ? serve_engine(relay, err) : serve_caller(relay, err));
    }
    fd_close(&relay->console);
    return served;
}

void relay_follow_size(const struct relay *relay)
{
    if (relay->master >= 0 && relay->outer >= 0)
        terminal_copy_size(relay->outer, relay->master);
}

void relay_interests(const struct relay *relay, struct pollfd interests[RELAY_INTERESTS])
{
    for (int which = 0; which < STREAMS; which++) {
        interests[which] = stream_interest(&relay->streams[which]);
        if (which != STREAM_INPUT && relay->over_cap && interests[which].events == POLLIN)
            interests[which].fd = -1;
    }
    if (relay->input.to >= 0)
        interests[STREAM_INPUT] = input_interest(&relay->input);
    for (int which = STREAM_OUTPUT; which < STREAMS; which++)
        interests[OUTPUT_READER + which - STREAM_OUTPUT] =
            (struct pollfd){.fd = relay->watches_reader[which] ? relay->streams[which].to : -1};
}

/* Exactly the cap is let through; the byte after it is what counts as a hit. */
static size_t read_output(struct relay *relay, struct stream *stream)
{
    const size_t got = relay->over_cap ? 0 : stream_fill(stream);
    const uint64_t room = relay->cap - relay->counted;
    const size_t kept = got > room ? room : got;

    stream->end -= got - kept;
    relay->over_cap |= got > room;
    relay->counted += kept;
    redactor_filter(relay->arena, &relay->redactors[stream - relay->streams], relay->secrets, stream, kept,
                    false);
    return got;
}

static void pass_output(struct relay *relay, struct stream *stream)
{
    size_t moved = 0;

    if (relay->secrets.count == 0 && stream_pass_directly(stream, relay->cap - relay->counted, &moved))
        relay->counted += moved;
    else
        read_output(relay, stream);
}

/* When the caller's reader goes away, the workload's next write is to fail, as it would on the caller's pipe.
 * Only an unnamed pipe has lost its reader for good. Any other file may get a new one, so there the next
 * write decides. */
static void lose_reader(struct relay *relay, int which)
{
    struct statfs system;

    relay->watches_reader[which] = false;
    if (fstatfs(relay->streams[which].to, &system) == 0 && system.f_type == PIPEFS_MAGIC)
        stream_close(&relay->streams[which]);
}

static void read_keys(struct relay *relay, struct stream *stream)
{
    const struct termios *settings = &relay->outer_settings;
    const size_t got = stream_fill(stream);

    if (relay->restores_outer && (settings->c_lflag & ISIG) && settings->c_cc[VINTR] != _POSIX_VDISABLE &&
        memchr(stream->buffer + stream->end - got, settings->c_cc[VINTR], got))
        relay->interrupt_typed = true;
}

void relay_serve(struct relay *relay, const struct pollfd events[RELAY_INTERESTS])
{
    struct stream *input = &relay->streams[STREAM_INPUT];

    if (events[STREAM_INPUT].revents && relay->input.to >= 0)
        input_serve(&relay->input);
    for (int which = 0; which < STREAMS; which++) {
        struct stream *stream = &relay->streams[which];

        if (!events[which].revents)
            continue;
        if (!stream_has_pending(stream) && which == STREAM_INPUT)
            read_keys(relay, stream);
        else if (!stream_has_pending(stream))
            pass_output(relay, stream);
        stream_flush(stream);
    }
    for (int which = STREAM_OUTPUT; which < STREAMS; which++)
        if (events[OUTPUT_READER + which - STREAM_OUTPUT].revents)
            lose_reader(relay, which);
    if (input->from < 0 && !stream_has_pending(input))
        fd_close(&input->to);
    if (relay->master >= 0 &&
        (relay->streams[STREAM_OUTPUT].to < 0 || (relay->for_engine && input->from < 0))) {
        /* The workload's terminal hangs up when nobody is left to read it. */
        stream_close(&relay->streams[STREAM_INPUT]);
        stream_close(&relay->streams[STREAM_OUTPUT]);
        fd_close(&relay->master);
    }
}

static const char *const stream_names[STREAMS] = {"stdin", "stdout", "stderr"};

/* An engine that closes its terminal has gone away as a pipe's reader does. */
static void note_write_errors(struct relay *relay, loss_list *losses)
{
    for (int which = STREAM_OUTPUT; which < STREAMS; which++) {
        struct stream *stream = &relay->streams[which];

        if (stream->write_error && !relay->for_engine)
            LIST_PUSH(relay->arena, *losses,
                      (struct loss){.subject = stream_names[which],
                                    .reason = arena_format(relay->arena, "it could not be written: %s",
                                                           strerror(stream->write_error))});
        stream->write_error = 0;
    }
}

/* Only in raw mode can an unfinished line be read. Each Ctrl-D is a NUL then, and is not counted. */
static size_t count_unread_keys(const struct relay *relay)
{
    const struct stream *keys = &relay->streams[STREAM_INPUT];
    char queued[MAX_LINE_BYTES];
    struct error hung_up;
    size_t count = 0;

    if (!relay->restores_outer || keys->filled == 0 || !make_raw(relay->held_open, 0, &hung_up) ||
        poll(&(struct pollfd){.fd = relay->held_open, .events = POLLIN}, 1, 0) <= 0)
        return 0;
    for (ssize_t left = read_briefly(relay->held_open, queued, sizeof queued); left > 0; left--)
        count += queued[left - 1] != '\0';
    return count > 0 ? count + keys->end - keys->start : 0;
}

/* What is typed at a terminal may be a password, so its hash is not kept. */
static void collect_input(struct relay *relay, struct outcome *outcome)
{
    struct input *input = &relay->input;

    input_close(input);
    relay->unread = input_dropped(input) + count_unread_keys(relay);
    stream_close(&relay->streams[STREAM_INPUT]);
    if (input->failure)
        LIST_PUSH(relay->arena, outcome->losses,
                  (struct loss){.subject = stream_names[STREAM_INPUT], .reason = input->failure});
    if (!input->arena || input->source == SOURCE_TERMINAL)
        return;

    struct hashed_input *hashed = arena_alloc(relay->arena, 1, sizeof *hashed);
    *hashed = (struct hashed_input){input->bytes, arena_strdup(relay->arena, hasher_end(&input->hasher).hex)};
    outcome->input = hashed;
}

void relay_collect(struct relay *relay, struct outcome *outcome)
{
    collect_input(relay, outcome);
    fd_close(&relay->held_open);
    for (int which = STREAM_OUTPUT; which < STREAMS; which++) {
        struct stream *stream = &relay->streams[which];
        int waiting = 0;

        (void)ioctl(stream->from, FIONREAD, &waiting);

        const uint64_t enough = stream->filled + (uint64_t)waiting + MAX_LEFT_BEHIND;
        for (size_t got = 1; got > 0 && stream->from >= 0 && stream->filled < enough;) {
            stream_reserve(relay->arena, stream, COLLECT_BYTES);
            got = read_output(relay, stream);
        }
        fd_close(&stream->from);
        stream->direct = PATH_NONE;

        /* The bytes that the redactor held back as the possible start of a secret were none after all, unless
         * the cap cut it short or more may come. */
        if (stream->to >= 0 && !relay->over_cap && !relay->continues)
            redactor_filter(relay->arena, &relay->redactors[which], relay->secrets, stream, 0, true);
        /* This writes twice, because a file that runs out of room takes a part first, and says why only at
         * the next write. */
        for (int attempt = 0; attempt < 2 && stream_has_pending(stream); attempt++)
            if (poll(&(struct pollfd){.fd = stream->to, .events = POLLOUT}, 1, 0) > 0)
                stream_flush(stream);
    }
    fd_close(&relay->master);
    note_write_errors(relay, &outcome->losses);
    if (relay->over_cap)
        LIST_PUSH(relay->arena, outcome->losses,
                  (struct loss){"output",
                                arena_format(relay->arena, "it was cut at the limit of %s",
                                             limit_format(LIMIT_OUTPUT, relay->cap).text),
                                limit_key(LIMIT_OUTPUT)->name});
    outcome->output_bytes = (struct maybe){relay->active, (int64_t)relay->counted};
}

static bool has_writer(const struct stream *stream)
{
    return stream->from >= 0 && poll(&(struct pollfd){.fd = stream->from}, 1, 0) == 0;
}

/* This reads ahead of a slow reader, who would otherwise use up the time that the writers have to finish. */
bool relay_await_writers(struct relay *relay, int signals, int64_t deadline_ms)
{
    enum { FROM, TO = FROM + STREAMS, SIGNALS = TO + STREAMS, WATCHED };

    input_close(&relay->input);
    fd_close(&relay->held_open);
    while (has_writer(&relay->streams[STREAM_OUTPUT]) || has_writer(&relay->streams[STREAM_ERRORS])) {
        struct pollfd events[WATCHED] = {[SIGNALS] = {.fd = signals, .events = POLLIN}};

        for (int which = 0; which < STREAMS; which++) {
            const struct stream *stream = &relay->streams[which];
            const bool reads = which != STREAM_INPUT && stream->end < MAX_LEFT_BEHIND;

            events[FROM + which] = (struct pollfd){reads ? stream->from : -1, POLLIN, 0};
            events[TO + which] = (struct pollfd){stream_has_pending(stream) ? stream->to : -1, POLLOUT, 0};
        }
        if (relay->over_cap || clock_now_ms() >= deadline_ms)
            return false;
        (void)poll(events, WATCHED, clock_timeout_until(deadline_ms));
        if (events[SIGNALS].revents && (signals_read(signals) & STOP_SIGNALS))
            return false;
        for (int which = 0; which < STREAMS; which++) {
            if (events[FROM + which].revents) {
                stream_reserve(relay->arena, &relay->streams[which], STREAM_READ_BYTES);
                read_output(relay, &relay->streams[which]);
            }
            if (events[TO + which].revents)
                stream_flush(&relay->streams[which]);
        }
    }
    return true;
}

/* Both streams are written at once, because a reader may well read neither until it can read the other.
 * Returns why it gave up, or NULL. */
static const char *drain(struct relay *relay, int signals)
{
    struct pollfd interests[RELAY_INTERESTS + 1] = {[RELAY_INTERESTS] = {.fd = signals, .events = POLLIN}};
    const int patience = relay->gave_up ? 0 : relay->gives_up ? READER_PATIENCE_MS : -1;

    while (stream_has_pending(&relay->streams[STREAM_OUTPUT]) ||
           stream_has_pending(&relay->streams[STREAM_ERRORS])) {
        relay_interests(relay, interests);

        const int ready = poll(interests, COUNT_OF(interests), patience);
        if (ready == 0)
            return "its reader had stopped reading";
        if (ready == 1 && interests[RELAY_INTERESTS].revents && (signals_read(signals) & STOP_SIGNALS))
            return "runcage was told to stop";
        if (ready > 0)
            relay_serve(relay, interests);
    }
    return NULL;
}

loss_list relay_deliver(struct relay *relay, int signals)
{
    const char *cause = drain(relay, signals);
    loss_list losses = {0};

    relay->gave_up = cause != NULL;
    note_write_errors(relay, &losses);
    for (int which = STREAM_OUTPUT; which < STREAMS; which++) {
        struct stream *stream = &relay->streams[which];

        if (stream_has_pending(stream))
            LIST_PUSH(relay->arena, losses,
                      (struct loss){.subject = stream_names[which],
                                    .reason = arena_format(relay->arena,
                                                           "its last %zu bytes were not delivered: %s",
                                                           stream->end - stream->start, cause)});
        stream->start = stream->end = 0;
    }
    if (relay->restores_outer)
        (void)tcsetattr(STDIN_FILENO, TCSANOW, &relay->outer_settings);
    return losses;
}

void relay_finish(struct relay *relay, int signals, string_list lines)
{
    if (lines.count > 0) {
        const struct stream *output = &relay->streams[STREAM_OUTPUT];
        struct stream *errors = &relay->streams[STREAM_ERRORS];
        const char *newline = relay->for_engine ? "\r\n" : "\n";
        /* With no stream of its own, stderr is where the output has gone too. */
        if (!errors->buffer)
            *errors =
                (struct stream){.from = -1,
                                .to = copy_of(relay->for_engine ? output->to : relay->callers[STREAM_ERRORS]),
                                .mid_line = output->mid_line};
        const char *text = arena_format(relay->arena, "%s%s%s", errors->mid_line ? newline : "",
                                        strings_join(relay->arena, lines, newline), newline);
        if (errors->to >= 0)
            stream_append(relay->arena, errors, text, strlen(text));
        drain(relay, signals);
    }
    stream_close(&relay->streams[STREAM_OUTPUT]);
    stream_close(&relay->streams[STREAM_ERRORS]);
}
