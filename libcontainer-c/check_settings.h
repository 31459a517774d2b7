/* What `check` tells the program that does its work. */
#pragma once

#include "libcontainer-c/handover.h"

struct check_settings {
    struct runtime runtime;
    struct log_settings log;
    bool json;
};

extern const struct shape check_settings_shape;
