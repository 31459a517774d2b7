/* The one error type. It belongs to the caller and is flat, so it can cross a socket.
 * Every function here returns false, so that a failure reads `return fail(err, ...)`. */
#pragma once

#include "base/compiler.h"

/* Codes beyond any errno, for the two failures that a shell reports as 127 and 126. */
enum { ERROR_PROGRAM_NOT_FOUND = 4096, ERROR_PROGRAM_NOT_EXECUTABLE };

struct error {
    int code; /* the errno behind the failure, one of the codes above, or 0 */
    char message[1024];
};

void error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Appends errno's text, in the lower case that engines match on. */
void error_set_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts context in front of the message that is there. */
void error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* A function and not a literal, so that a caller may ignore the result without a warning. */
static inline bool error_result(void)
{
    return false;
}

#define fail(err, ...) (error_set(err, __VA_ARGS__), error_result())
#define fail_errno(err, ...) (error_set_errno(err, __VA_ARGS__), error_result())
#define fail_within(err, ...) (error_wrap(err, __VA_ARGS__), error_result())

/* Whether a call failed for the host's own trouble. That says nothing about what was asked for: above all,
 * not that it is absent. */
bool errno_is_trouble(int code);
