/* session_client ID [NAME=VALUE...] ASK [WORD...]: asks a lasting sandbox's warden for what no verb does.
 *
 * The options are rights, key and port for a caller; tag, pid, number, timeout, terminal and detached for the
 * request; `input=end` or `input=cut` to send standard input with or without its end; and `fault` for a wrong
 * opening. Output goes to stdout, and a failure to stderr. The exit status is that of enum session_status. */
#include "base/fd.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "libcontainer-c/session/lasting.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OWN_FAILURE = 99 };

static const struct name asks[] = {
    {"run", ASK_RUN},         {"operate", ASK_OPERATE},   {"attach", ASK_ATTACH}, {"take", ASK_TAKE_OUTPUT},
    {"write", ASK_WRITE},     {"signal", ASK_SIGNAL},     {"show", ASK_SHOW},     {"metrics", ASK_METRICS},
    {"destroy", ASK_DESTROY}, {"commands", ASK_COMMANDS}, {"revoke", ASK_REVOKE}, {0},
};

static const struct name rights[] = {
    {"download", RIGHTS_DOWNLOAD}, {"work", RIGHTS_WORK}, {"owner", RIGHTS_OWNER}, {0}};

static struct arena arena;
static struct error err;
static pair_list options;

static void check(bool done, const char *what)
{
    if (done)
        return;
    (void)fprintf(stderr, "session_client: %s: %s\n", what, err.message);
    exit(OWN_FAILURE);
}

static uint32_t number_of(const char *option)
{
    const char *text = pairs_find(options, option);
    uint64_t number = 0;

    check(!text || number_parse_u64(text, &number), option);
    return (uint32_t)number;
}

static int value_of(const struct name *names, const char *word)
{
    check(name_find(names, word) != NULL, word);
    return name_find(names, word)->value;
}

static void introduce(int connection, enum session_rights granted)
{
    struct session_caller caller = {.rights = granted};

    text_format(caller.key, sizeof caller.key, "%s", pairs_find(options, "key") ?: "");
    check(session_send(connection, SESSION_CALLER, &caller, sizeof caller), "send the caller");
}

static void send_request(int connection, const struct session_request *request)
{
    const char *fault = pairs_find(options, "fault");
    const struct bytes packed = session_request_pack(&arena, request);
    int file = -1;

    if (!fault) {
        check(session_ask(connection, request, &err), "ask");
        return;
    }
    if (text_equal(fault, "second-caller"))
        introduce(connection, RIGHTS_OPERATOR);
    if (text_equal(fault, "unsealed"))
        check(fd_write_all(file = memfd_create("request", 0), packed.data, packed.length), "write");
    if (text_equal(fault, "cut"))
        file = file_in_memory("request", (struct bytes){packed.data, packed.length - 3}, &err);
    if (text_equal(fault, "large"))
        file = file_in_memory("request", (struct bytes){arena_alloc(&arena, 5, 1 << 20), 5 << 20}, &err);
    if (file >= 0)
        check(unix_send(connection, &(uint8_t){SESSION_REQUEST}, 1, file), "ask");
}

static void send_input(int connection, const char *ending)
{
    char bytes[MAX_SESSION_PAYLOAD];

    for (ssize_t got; (got = read(STDIN_FILENO, bytes, sizeof bytes)) > 0;)
        if (!session_send(connection, SESSION_INPUT, bytes, (size_t)got))
            return;
    if (text_equal(ending, "cut"))
        exit(0);
    (void)!session_send(connection, SESSION_INPUT_END, NULL, 0);
}

static int print_answer(int connection)
{
    static struct session_message message;

    for (session_receive(connection, &message); message.kind != SESSION_END;
         session_receive(connection, &message))
        if (message.kind == SESSION_STDOUT)
            check(fd_write_all(STDOUT_FILENO, message.payload.data, message.payload.length), "write");
    if (*message.end.error.message)
        (void)fprintf(stderr, "%s\n", message.end.error.message);
    return (int)message.end.status;
}

int main(int argc, char **argv)
{
    int at = 2;

    for (; at < argc && strchr(argv[at], '='); at++) {
        char *value = argv[at];
        const char *name = strsep(&value, "=");

        LIST_PUSH(&arena, options, (struct pair){name, value});
    }
    check(at < argc, "usage");

    const struct session_request request = {
        .ask = (enum session_ask)value_of(asks, argv[at]),
        .args = {(const char **)argv + at + 1, (size_t)(argc - at - 1), 0},
        .tag = pairs_find(options, "tag"),
        .pid = number_of("pid"),
        .number = number_of("number"),
        .timeout_ms = number_of("timeout"),
        .detached = number_of("detached"),
        .terminal = number_of("terminal"),
        .has_stdin = pairs_find(options, "input") != NULL,
    };
    const int connection = lasting_connect(&(struct runtime){0}, argv[1], &err);
    check(connection >= 0, "connect");
    if (pairs_find(options, "rights"))
        introduce(connection, (enum session_rights)value_of(rights, pairs_find(options, "rights")));
    send_request(connection, &request);
    if (request.has_stdin)
        send_input(connection, pairs_find(options, "input"));
    return print_answer(connection);
}
