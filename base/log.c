/* Formats log messages, and chooses between the log file and stderr. */
#include "base/log.h"

#include "base/clock.h"
#include "base/output.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum level { LEVEL_ERROR, LEVEL_NOTICE, LEVEL_WARNING, LEVEL_DEBUG };
enum { MESSAGE_BYTES = 2048 };

static struct {
    int file;
    enum log_format format;
    bool debug;
    bool use_stderr;
    bool warnings_muted;
} sink = {.file = -1, .use_stderr = true};

bool log_open(const char *path, enum log_format format, bool debug, struct error *err)
{
    sink.format = format;
    sink.debug = debug;
    if (text_is_empty(path) || text_equal(path, "/dev/stderr"))
        return true;
    sink.file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0644);
    return sink.file >= 0 || fail_errno(err, "open log %s", path);
}

void log_leave_stderr(void)
{
    sink.use_stderr = false;
}

void log_mute_warnings(bool muted)
{
    sink.warnings_muted = muted;
}

int log_descriptor(void)
{
    return sink.file;
}

/* A failure is ignored, because there is nowhere left to report it. */
static PRINTF_LIKE(2, 3) void write_line(int fd, const char *format, ...)
{
    char line[3 * MESSAGE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    (void)!output_write(fd, line, strlen(line));
}

/* The caller has already replaced control characters, so only quotes and backslashes need escaping in either
 * format. */
static void write_entry(int fd, const char *level, const char *message)
{
    char quoted[2 * MESSAGE_BYTES];
    char *end = quoted;

    for (; *message; message++) {
        if (*message == '"' || *message == '\\')
            *end++ = '\\';
        *end++ = *message;
    }
    *end = '\0';
    if (sink.format == LOG_JSON)
        write_line(fd, "{\"level\":\"%s\",\"msg\":\"%s\",\"time\":\"%.19sZ\"}\n", level, quoted,
                   clock_timestamp().text);
    else
        write_line(fd, "time=\"%.19sZ\" level=%s msg=\"%s\"\n", clock_timestamp().text, level, quoted);
}

static PRINTF_LIKE(2, 0) void emit(enum level level, const char *format, va_list arguments)
{
    static const char *const names[] = {"error", "warning", "warning", "debug"};
    char message[MESSAGE_BYTES];

    if ((level == LEVEL_DEBUG || (level != LEVEL_ERROR && sink.warnings_muted)) && !sink.debug)
        return;
    (void)vsnprintf(message, sizeof message, format, arguments);
    text_make_printable(message);
    if (sink.file >= 0)
        write_entry(sink.file, names[level], message);
    if (!sink.use_stderr || (sink.file >= 0 && level > LEVEL_NOTICE))
        return;
    if (level == LEVEL_DEBUG || (sink.file < 0 && sink.format == LOG_JSON))
        write_entry(STDERR_FILENO, names[level], message);
    else
        write_line(STDERR_FILENO, "runcage: %s%s\n", level != LEVEL_ERROR ? "warning: " : "", message);
}

#define DEFINE_LOGGER(name, level)      \
    void name(const char *format, ...)  \
    {                                   \
        va_list arguments;              \
        va_start(arguments, format);    \
        emit(level, format, arguments); \
        va_end(arguments);              \
    }

DEFINE_LOGGER(log_error, LEVEL_ERROR)
DEFINE_LOGGER(log_notice, LEVEL_NOTICE)
DEFINE_LOGGER(log_warning, LEVEL_WARNING)
DEFINE_LOGGER(log_debug, LEVEL_DEBUG)
