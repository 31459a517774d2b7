#include "libcontainer-c/session/check_settings.h"

#define SAVED(key, member, schema) MEMBER(struct check_settings, key, member, schema, OPTIONAL)
const struct schema check_settings_schema = {
    OBJECT_OF(struct check_settings, SAVED("runtime", runtime, &runtime_schema),
              SAVED("log", log, &log_settings_schema), SAVED("json", json, &schema_bool)),
};
