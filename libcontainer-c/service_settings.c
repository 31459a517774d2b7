#include "libcontainer-c/service_settings.h"

#define SAVED(key, member, shape) MEMBER(struct service_settings, key, member, shape, OPTIONAL)
static const struct shape settings_shape = {
    OBJECT_OF(struct service_settings, SAVED("runtime", runtime, &runtime_shape),
              SAVED("log", log, &log_settings_shape), SAVED("mcp", mcp, &shape_bool),
              SAVED("socket", socket, &shape_string), SAVED("socketMode", socket_mode, &shape_u64),
              SAVED("bases", bases, &shape_pairs), SAVED("pool", pool, &shape_u64),
              SAVED("concurrency", concurrency, &shape_u64), SAVED("perTenant", per_tenant, &shape_u64),
              SAVED("queue", queue, &shape_u64), SAVED("timeoutMs", timeout_ms, &shape_u64)),
};

bool service_become(struct arena *arena, const struct service_settings *settings, struct error *err)
{
    return handover_become(arena, "runcage-service", &settings_shape, settings, err);
}

bool service_settings_parse(struct arena *arena, const char *text, struct service_settings *settings,
                            struct error *err)
{
    return handover_parse(arena, text, &settings_shape, settings, err);
}
