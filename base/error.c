/* Composes error messages. */
#include "base/error.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Writes "MESSAGE: CAUSE". Up to half of the buffer is reserved for the cause, so that a long path in the
 * message cannot push the cause out. */
static PRINTF_LIKE(3, 0) void compose(struct error *err, const char *cause, const char *format,
                                      va_list arguments)
{
    char message[sizeof err->message];

    (void)vsnprintf(message, sizeof message - strnlen(cause, sizeof message / 2) - 2, format, arguments);

    const size_t used = strlen(message);
    text_format(message + used, sizeof message - used, "%s%s", *cause ? ": " : "", cause);
    text_make_printable(message);
    memcpy(err->message, message, strlen(message) + 1);
}

void error_set(struct error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(err, "", format, arguments);
    va_end(arguments);
    err->code = 0;
}

void error_set_errno(struct error *err, const char *format, ...)
{
    const int code = errno;
    char cause[128];
    va_list arguments;

    text_format(cause, sizeof cause, "%s", strerror(code));
    cause[0] = (char)tolower((unsigned char)cause[0]);
    va_start(arguments, format);
    compose(err, cause, format, arguments);
    va_end(arguments);
    err->code = code;
}

bool errno_is_trouble(int code)
{
    return code == ENOMEM || code == EMFILE || code == ENFILE || code == EIO || code == EINTR;
}

void error_wrap(struct error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(err, err->message, format, arguments);
    va_end(arguments);
}
