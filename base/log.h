/* Messages for the caller, in runc's formats. An error goes to stderr and to the log file alike,
 * because containerd shows only the log and podman often only stderr. */
#pragma once

#include "base/error.h"

enum log_format { LOG_TEXT, LOG_JSON };

/* `path` may be NULL, for stderr alone. */
MUST_CHECK bool log_open(const char *path, enum log_format format, bool debug, struct error *err);

/* Stops logging to stderr. Call it once stderr belongs to the workload, or runcage's messages would mix with
 * its output. */
void log_leave_stderr(void);

/* Silences warnings during work that is retried, and would repeat them on each try. `--debug` still shows
 * them. */
void log_mute_warnings(bool muted);

/* Returns the log file's descriptor, or -1, so that a process which closes all others can keep this one. */
int log_descriptor(void);

void log_error(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);

/* A warning that the user should see. Engines hide the log file's warnings, so this one goes to stderr as
 * well. */
void log_notice(const char *format, ...) PRINTF_LIKE(1, 2);
void log_debug(const char *format, ...) PRINTF_LIKE(1, 2);
