#include "libcontainer-c/check_settings.h"

#define SAVED(key, member, shape) MEMBER(struct check_settings, key, member, shape, OPTIONAL)
const struct shape check_settings_shape = {
    OBJECT_OF(struct check_settings, SAVED("runtime", runtime, &runtime_shape),
              SAVED("log", log, &log_settings_shape), SAVED("json", json, &shape_bool)),
};
