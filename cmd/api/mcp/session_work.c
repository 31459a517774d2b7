#include "cmd/api/mcp/session_work.h"

#include "base/excerpt.h"
#include "base/parts.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/api/e2b/rpc_message.h"
#include "cmd/api/interpreter/interpreter.h"
#include "cmd/api/mcp/arguments.h"
#include "cmd/api/mcp/output_files.h"
#include "cmd/api/mcp/sandbox.h"
#include "libcontainer-c/protocol/operation.h"

#include <inttypes.h>

enum { MAX_READ_BYTES = 64 << 20 };

static void add_line(struct call *call, enum stream stream, struct bytes text)
{
    call_end_line(call, stream);
    call_add_output(call, stream, text);
    call_end_line(call, stream);
}

/* A value is shown in one form. A table's HTML says no more than its text does. */
static void add_result(struct call *call, const struct bytes formats[RESULT_FORMATS])
{
    static const struct {
        const char *file; /* NULL for a form that the model reads as text */
        enum result_format format;
        bool is_base64;
    } forms[] = {
        {"figure.png", FORMAT_PNG, true},    {"figure.jpg", FORMAT_JPEG, true},
        {"figure.svg", FORMAT_SVG, false},   {"result.pdf", FORMAT_PDF, true},
        {NULL, FORMAT_MARKDOWN, false},      {NULL, FORMAT_LATEX, false},
        {"result.html", FORMAT_HTML, false}, {NULL, FORMAT_TEXT, false},
        {NULL, FORMAT_JSON, false},          {NULL, FORMAT_JAVASCRIPT, false},
        {NULL, FORMAT_EXTRA, false},
    };
    OWNED_ARENA arena = {0};

    FOR_EACH_IN_ARRAY (form, forms) {
        struct bytes content = formats[form->format];

        if (!content.data || (form->format == FORMAT_HTML && formats[FORMAT_DATA].data))
            continue;
        if (form->is_base64 && !rpc_decode_base64(&arena, formats[form->format].data, &content))
            call_note(call, FAILURE, "%s is lost: it is not valid base64.", form->file);
        else if (form->file)
            call_add_file(call, form->file, content);
        else
            add_line(call, STREAM_OUTPUT, content);

        /* The model reads a value's text more easily than its HTML, so it gets both. */
        if (form->format != FORMAT_HTML)
            return;
    }
}

static bool report_event(void *call, const struct cell_event *event)
{
    if (event->kind == CELL_ACCEPTED)
        call_leave_queue(call);
    if (event->kind == CELL_STDOUT || event->kind == CELL_STDERR)
        call_add_output(call, event->kind == CELL_STDOUT ? STREAM_OUTPUT : STREAM_ERRORS, event->text);
    if (event->kind == CELL_RESULT)
        add_result(call, event->formats);
    if (event->kind == CELL_ERROR) {
        call_note(call, FAILURE, "The cell failed with %.100s: %.500s", event->name.data, event->text.data);
        add_line(call, STREAM_ERRORS, event->traceback);
    }
    return true;
}

static enum cell_wish await_cell(void *caller, int connection)
{
    struct call *call = caller;

    if (sandbox_await(call, connection))
        return CELL_GO_ON;
    return call->is_cancelled ? CELL_ABANDON : CELL_INTERRUPT;
}

static void note_denials(struct call *call, const struct session_end *end)
{
    if (*end->denied)
        call_note(call, REMARK,
                  "The sandbox's policy denied network access to %s. Trying again will not help.",
                  end->denied);
}

void work_run_cell(struct call *call)
{
    const struct interpreter interpreter = {&call->arena, sandbox_connect, call, .user = DEFAULT_USER,
                                            .cwd = WORKING_DIRECTORY};
    const struct cell cell = {.language = text_of(call->arguments, "language"),
                              .code = text_of(call->arguments, "code"),
                              .report = report_event,
                              .wait = await_cell,
                              .caller = call};
    struct session_end end = {0};

    call_await_turn(call);
    if (cell_run(&interpreter, &cell, &end))
        call_note(call, REMARK, "The cell has ended.");
    else
        call_note(call, FAILURE, "The cell did not run to its end: %s", end.error.message);
    note_denials(call, &end);
    output_files_collect(call);
}

static void note_ending(struct call *call, const struct session_end *end, uint64_t timeout_seconds)
{
    if (end->timed_out)
        call_note(call, FAILURE, "The command was killed at its timeout of %" PRIu64 " s.", timeout_seconds);
    else if (*end->error.message)
        call_note(call, FAILURE, "The command was stopped: %s.", end->error.message);
    else if (end->signal != 0)
        call_note(call, FAILURE, "The command was killed by signal %d.", end->signal);
    else
        call_note(call, end->exit_code == 0 ? REMARK : FAILURE, "The command exited with status %d.",
                  end->exit_code);
    if (end->left_background)
        call_note(call, REMARK, "It left a process running, whose output is discarded from now on.");
    note_denials(call, end);
}

void work_run_command(struct call *call)
{
    const char *words[] = {strings_contain(call->calls->facts->programs, "bash") ? "bash" : "sh", "-c",
                           text_of(call->arguments, "command")};
    struct sandbox_exchange exchange = {
        .request = {ASK_RUN, .args = STRINGS_OF(words), .leaves_background = true}};
    uint64_t seconds = 0;
    const bool is_valid = argument_number(call->arguments, "timeout", &seconds, &exchange.end.error);

    exchange.request.timeout_ms = seconds * 1000;
    if (is_valid && sandbox_exchange(&call->arena, call, &exchange))
        note_ending(call, &exchange.end, seconds);
    else
        call_note(call, FAILURE, "The command did not run to its end: %s", exchange.end.error.message);
    output_files_collect(call);
}

static void show_text(struct call *call, const char *name, struct bytes text)
{
    pthread_mutex_lock(&call->lock);
    reply_set_text(&call->reply, name, text);
    pthread_mutex_unlock(&call->lock);
}

void work_read_file(struct call *call)
{
    OWNED_ARENA arena = {0};
    const char *path = text_of(call->arguments, "path");
    struct bytes content;
    struct error err;

    if (!sandbox_read_file(&arena, call, path, MAX_READ_BYTES, &content, &err))
        call_note(call, FAILURE, "%.200s could not be read: %s", path, err.message);
    else
        (is_text(content) ? show_text : call_add_file)(call, path_leaf(path), content);
}

void work_write_file(struct call *call)
{
    const char *path = text_of(call->arguments, "path");
    const char *text = text_of(call->arguments, "text");
    const char *base64 = text_of(call->arguments, "base64");
    const char *words[] = {OPERATION_WRITE, path};
    struct sandbox_exchange exchange = {{ASK_OPERATE, .args = STRINGS_OF(words), .has_stdin = true},
                                        part_of_text(text ? text : ""),
                                        .most = JSON_MAX_BYTES};

    if (!text == !base64)
        call_note(call, FAILURE, "give either \"text\" or \"base64\"");
    else if (base64 && !rpc_decode_base64(&call->arena, base64, &exchange.input))
        call_note(call, FAILURE, "\"base64\" is not valid base64");
    else if (!sandbox_exchange(&call->arena, call, &exchange))
        call_note(call, FAILURE, "%.200s could not be written: %s", path, exchange.end.error.message);
    else
        call_note(call, REMARK, "Wrote %zu bytes to %.200s.", exchange.input.length, path);
    output_files_collect(call);
}

/* A process in the background may have written to /output since the last call. */
void work_reset(struct call *call)
{
    call->sandbox = sandbox_latest();
    if (output_files_collect(call) == 0)
        sandbox_reset(call);
    else
        call_note(call, FAILURE, "The sandbox was not reset, since those would be lost. Call reset again.");
}

void work_show_changes(struct call *call)
{
    const uint32_t parts =
        DIFF_FILES | DIFF_SUM | (argument_is_true(call->arguments, "patch") ? DIFF_PATCH : 0);
    struct sandbox_exchange exchange = {{ASK_DIFF, .number = parts}, .most = MAX_READ_BYTES};

    if (!sandbox_exchange(&call->arena, call, &exchange)) {
        call_note(call, FAILURE, "The changes could not be shown: %s", exchange.end.error.message);
        return;
    }
    if (exchange.end.exit_code == CHANGES_INCOMPLETE)
        call_note(call, FAILURE, "Some changes are left out, and stderr says which.");
    show_text(call, "changes.txt", exchange.output);
}
