/* Messages for the caller, in runc's formats. An error goes to stderr and to the log file alike,
 * because containerd shows only the log and podman often only stderr. */
#pragma once

#include "base/error.h"

enum log_format { LOG_TEXT, LOG_JSON };

/* `path` may be NULL, for stderr alone. */
MUST_CHECK bool log_open(const char *path, enum log_format format, bool debug, struct error *err);

/* For a process whose stderr has become the workload's. */
void log_leave_stderr(void);

/* For work that is retried, and would warn of the same thing each time. `--debug` still shows them. */
void log_mute_warnings(bool muted);

/* The log file's, for a process that closes all others; -1 if there is none. */
int log_descriptor(void);

void log_error(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);

/* A warning for whoever runs the container, and not just for the engine: it goes to stderr even if there is a
 * log file. */
void log_notice(const char *format, ...) PRINTF_LIKE(1, 2);
void log_debug(const char *format, ...) PRINTF_LIKE(1, 2);
