#include "libcontainer-c/protocol/report.h"

#include "base/text.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

static bool has_digits(const struct digest *code, size_t digits)
{
    return code->hex[digits] == '\0' && strspn(code->hex, "0123456789abcdef") == digits;
}

static bool read_ready(const struct frame *frame, enum awaited *awaited, struct report *report)
{
    const size_t digits = sizeof report->code.hex - 1;
    struct run_ready ready;

    if (*awaited == AWAIT_VACANT) {
        *awaited = AWAIT_COMMAND;
        return frame_holds(frame, &report->code, sizeof report->code) && has_digits(&report->code, 0);
    }
    if (*awaited != AWAIT_READY)
        return false;
    *awaited = AWAIT_START;
    if (!frame_holds(frame, &ready, sizeof ready))
        return frame_holds(frame, &report->code, sizeof report->code) && has_digits(&report->code, digits);
    report->code = ready.code;
    report->pid = ready.pid;
    return ready.pid > 0 && ready.pid <= INT32_MAX &&
           (has_digits(&ready.code, 0) || has_digits(&ready.code, digits));
}

static bool read_error(const struct frame *frame, struct error *error)
{
    if (!frame_holds(frame, error, sizeof *error))
        return false;
    error->message[sizeof error->message - 1] = '\0';
    text_make_printable(error->message);
    return true;
}

static bool read_status(const struct frame *frame, struct report *report)
{
    int64_t number = 0;

    if (!frame_holds(frame, &number, sizeof number) || number < 0 || number > UINT16_MAX)
        return false;

    const int status = (int)number;
    report->signal = WIFEXITED(status) ? 0 : WTERMSIG(status);
    report->exit_status = report->signal ? 128 + report->signal : WEXITSTATUS(status);
    return report->signal < NSIG;
}

bool report_read(const struct frame *frame, enum awaited *awaited, struct report *report)
{
    *report = (struct report){.kind = frame->header.kind};
    switch (report->kind) {
    case FRAME_READY:
        return read_ready(frame, awaited, report);
    case FRAME_STARTED:
    case FRAME_EXEC_FAILED:
        if (*awaited != AWAIT_STARTED)
            return false;
        *awaited = AWAIT_EXIT;
        return report->kind == FRAME_STARTED ? frame->header.length == 0 : read_error(frame, &report->error);
    case FRAME_FAILED:
        return read_error(frame, &report->error);
    case FRAME_OUT_OF_MEMORY:
    case FRAME_OUT_OF_PIDS:
    case FRAME_JOBS_KILLED:
        return frame->header.length == 0;
    case FRAME_EXITED:
        return read_status(frame, report);
    default:
        return false;
    }
}
