#include "libcontainer-c/session/service_settings.h"

#define SAVED(key, member, schema) MEMBER(struct service_settings, key, member, schema, OPTIONAL)
const struct schema service_settings_schema = {
    OBJECT_OF(struct service_settings, SAVED("runtime", runtime, &runtime_schema),
              SAVED("log", log, &log_settings_schema), SAVED("mcp", mcp, &schema_bool),
              SAVED("socket", socket, &schema_string), SAVED("socketMode", socket_mode, &schema_u64),
              SAVED("listen", listen, &schema_string), SAVED("domain", domain, &schema_string),
              SAVED("tlsCertificate", tls_certificate, &schema_string),
              SAVED("tlsKey", tls_key, &schema_string), SAVED("behindProxy", behind_proxy, &schema_bool),
              SAVED("bases", bases, &schema_pairs), SAVED("pool", pool, &schema_u64),
              SAVED("concurrency", concurrency, &schema_u64), SAVED("perTenant", per_tenant, &schema_u64),
              SAVED("session", session, &schema_bool), SAVED("workspace", workspace, &schema_string),
              SAVED("artifacts", artifacts, &schema_string),
              SAVED("answerWithinMs", answer_within_ms, &schema_u64), SAVED("queue", queue, &schema_u64),
              SAVED("timeoutMs", timeout_ms, &schema_u64)),
};
