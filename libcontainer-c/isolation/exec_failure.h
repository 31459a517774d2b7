/* Why the kernel will not execute a program that is there. Its own answer, such as "no such file or
 * directory" for a script with Windows line ends, sends people looking in the wrong place. */
#pragma once

#include "base/error.h"

/* Says on stderr if the script's interpreter is going to start, and then trip over a carriage return. */
void exec_warn_of_line_end(const char *program);

/* For an execve that has just failed. The message starts with runc's wording, which engines match on. */
void exec_explain_failure(const char *program, struct error *err);
