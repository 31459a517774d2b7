/* The subcommands of `runcage audit`. */
#pragma once

#include "cmd/runcage/verb.h"
#include "libcontainer-c/audit/query.h"

struct audit_call {
    struct arena *arena;
    struct audit_settings log;
    struct record_filter filter;
    const char *operand; /* the ID for `show`, or the --head for `verify`; may be NULL */
    bool json;
};

MUST_CHECK bool audit_list(const struct audit_call *call, struct error *err);
MUST_CHECK bool audit_show(const struct audit_call *call, struct error *err);
MUST_CHECK bool audit_verify(const struct audit_call *call, struct error *err);
MUST_CHECK bool audit_stats(const struct audit_call *call, struct error *err);
MUST_CHECK bool audit_reset(const struct audit_call *call, struct error *err);
