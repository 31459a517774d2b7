/* Explains why the kernel will not execute a program that exists. The kernel's own answer, such as "no such
 * file or directory" for a script with Windows line ends, sends people looking in the wrong place. */
#pragma once

#include "base/error.h"

/* Warns on stderr if `program` is a script whose interpreter will start, and then trip over a carriage
 * return. */
void exec_warn_of_line_end(const char *program);

/* Call this straight after a failed execve, while errno is still set. The message starts with runc's wording,
 * which engines match on. */
void exec_explain_failure(const char *program, struct error *err);
