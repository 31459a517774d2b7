#include "libcontainer-c/session/service_settings.h"

#define SAVED(key, member, schema) MEMBER(struct service_settings, key, member, schema, OPTIONAL)
const struct schema service_settings_schema = {
    OBJECT_OF(struct service_settings, SAVED("runtime", runtime, &runtime_schema),
              SAVED("log", log, &log_settings_schema), SAVED("mcp", mcp, &schema_bool),
              SAVED("socket", socket, &schema_string), SAVED("socketMode", socket_mode, &schema_u64),
              SAVED("bases", bases, &schema_pairs), SAVED("pool", pool, &schema_u64),
              SAVED("concurrency", concurrency, &schema_u64), SAVED("perTenant", per_tenant, &schema_u64),
              SAVED("queue", queue, &schema_u64), SAVED("timeoutMs", timeout_ms, &schema_u64)),
};
