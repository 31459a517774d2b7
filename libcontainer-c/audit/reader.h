/* Reads the audit log from its oldest file to its newest, a line at a time, in constant memory. */
#pragma once

#include "base/file.h"

struct log_line {
    struct bytes text; /* without its newline; gone after the visit */
    const char *file;
    uint64_t number; /* within the file */
};

typedef bool line_visitor(void *context, const struct log_line *line, struct error *err);

/* It sees the log as it was when the call began. Where there is no log, the error's code is ENOENT. */
MUST_CHECK bool log_read(const char *log, line_visitor *visit, void *context, struct error *err);
