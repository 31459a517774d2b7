#include "libcontainer-c/session/service_settings.h"

#define SAVED(key, member, schema) MEMBER(struct service_settings, key, member, schema, OPTIONAL)
static const struct schema settings_schema = {
    OBJECT_OF(struct service_settings, SAVED("runtime", runtime, &runtime_schema),
              SAVED("log", log, &log_settings_schema), SAVED("mcp", mcp, &schema_bool),
              SAVED("socket", socket, &schema_string), SAVED("socketMode", socket_mode, &schema_u64),
              SAVED("bases", bases, &schema_pairs), SAVED("pool", pool, &schema_u64),
              SAVED("concurrency", concurrency, &schema_u64), SAVED("perTenant", per_tenant, &schema_u64),
              SAVED("queue", queue, &schema_u64), SAVED("timeoutMs", timeout_ms, &schema_u64)),
};

bool service_become(struct arena *arena, const struct service_settings *settings, struct error *err)
{
    return handover_become(arena, "runcage-launcher", &settings_schema, settings, err);
}

bool service_settings_parse(struct arena *arena, const char *text, struct service_settings *settings,
                            struct error *err)
{
    return handover_parse(arena, text, &settings_schema, settings, err);
}
