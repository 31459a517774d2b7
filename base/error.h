/* The project's one error type. The caller owns it, and it holds no pointers, so it can be sent over a
 * socket. The fail macros fill it in and yield false, so that a failure reads `return fail(err, ...)`. */
#pragma once

#include "base/compiler.h"

/* Codes beyond any errno, for the two failures that a shell reports as 127 and 126. */
enum { ERROR_PROGRAM_NOT_FOUND = 4096, ERROR_PROGRAM_NOT_EXECUTABLE };

struct error {
    int code; /* the errno behind the failure, one of the codes above, or 0 */
    char message[1024];
};

void error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Appends errno's description, in lower case because engines match on runc's lower-case wording. */
void error_set_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts context in front of the existing message, and keeps the code. */
void error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* The macros end in this call, and not in `false`, so that ignoring their value causes no compiler
 * warning. */
static inline bool error_result(void)
{
    return false;
}

#define fail(err, ...) (error_set(err, __VA_ARGS__), error_result())
#define fail_errno(err, ...) (error_set_errno(err, __VA_ARGS__), error_result())
#define fail_within(err, ...) (error_wrap(err, __VA_ARGS__), error_result())

/* Like fail, fail_errno and fail_within, for a function that returns a descriptor or a pid. They yield -1. */
#define fail_fd(err, ...) (error_set(err, __VA_ARGS__), -1)
#define fail_fd_errno(err, ...) (error_set_errno(err, __VA_ARGS__), -1)
#define fail_fd_within(err, ...) (error_wrap(err, __VA_ARGS__), -1)

/* Whether the errno means a passing problem of the host, such as a lack of memory or descriptors. Such a
 * failure says nothing about the file or process that was asked for, so callers must not treat it as
 * "absent". */
bool errno_is_trouble(int code);
