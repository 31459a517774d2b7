/* Runs one step's command, feeds it an upload, and logs its output line by line. */
#include "cmd/launcher/templates/templates.h"

#include "base/text.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINE_BYTES = 2048, QUOTED_BYTES = 200 };

struct line {
    char text[MAX_LINE_BYTES + 1];
    size_t length;
};

struct step_output {
    struct build *build;
    struct line lines[2]; /* of stdout and stderr */
    char last[QUOTED_BYTES];
};

static void end_line(struct step_output *output, struct line *line)
{
    if (line->length == 0)
        return;
    line->text[line->length] = '\0';
    line->length = 0;
    build_log_output(output->build, line->text);
    text_format(output->last, sizeof output->last, "%s", line->text);
}

static void take_output(struct step_output *output, const struct session_message *message)
{
    struct line *line = &output->lines[message->kind == SESSION_STDERR];

    for (size_t i = 0; i < message->payload.length; i++) {
        const char byte = message->payload.data[i];
        const bool ends = byte == '\n' || byte == '\r' || byte == '\0';

        if (!ends)
            line->text[line->length++] = (char)(byte == '\t' ? ' ' : byte);
        if (ends || line->length == MAX_LINE_BYTES)
            end_line(output, line);
    }
}

/* Sets `*input` to -1 at its end. A command that has ended takes no more, and its own status says why. */
static bool send_input(int warden, int *input, char room[MAX_SESSION_PAYLOAD], struct error *err)
{
    const ssize_t length = TEMP_FAILURE_RETRY(read(*input, room, MAX_SESSION_PAYLOAD));

    if (length < 0)
        return fail_errno(err, "read the upload");
    if (!session_send(warden, length > 0 ? SESSION_INPUT : SESSION_INPUT_END, room, (size_t)length) ||
        length == 0)
        *input = -1;
    return true;
}

static bool judge_end(const struct session_end *end, const char *last, struct error *err)
{
    if (end->status == SESSION_DONE && end->exit_code == 0 && end->signal == 0)
        return true;
    if (*end->error.message)
        return fail(err, "%s", end->error.message);
    return fail(err, "%s %d%s%s%s%s", end->signal ? "it was killed by signal" : "it exited with status",
                end->signal ? end->signal : end->exit_code, *last ? ": " : "", last,
                *end->denied ? "; the profile denied " : "", end->denied);
}

bool build_run_command(struct build *build, int warden, const struct session_request *request, int input,
                       struct error *err)
{
    OWNED_ARENA arena = {0};
    struct session_message *message = arena_alloc(&arena, 1, sizeof *message);
    struct step_output output = {.build = build};

    if (!session_ask(warden, request, err))
        return false;
    while (message->kind != SESSION_END) {
        struct pollfd event = {warden, (short)(POLLIN | (input >= 0 ? POLLOUT : 0)), 0};

        if (TEMP_FAILURE_RETRY(poll(&event, 1, -1)) < 0)
            return fail_errno(err, "wait for the command");
        if (event.revents == POLLOUT) {
            if (!send_input(warden, &input, message->room, err))
                return false;
            continue;
        }
        session_receive(warden, message);
        if (message->kind == SESSION_STDERR || (message->kind == SESSION_STDOUT && request->ask == ASK_RUN))
            take_output(&output, message);
    }
    FOR_EACH_IN_ARRAY (line, output.lines)
        end_line(&output, line);
    return judge_end(&message->end, output.last, err);
}
