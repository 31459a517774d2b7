/* What `check` tells the program that does its work. */
#pragma once

#include "libcontainer-c/session/handover.h"

struct check_settings {
    struct runtime runtime;
    struct log_settings log;
    bool json;
};

extern const struct schema check_settings_schema;
