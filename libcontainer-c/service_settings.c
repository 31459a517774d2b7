#include "libcontainer-c/service_settings.h"

#include "base/parts.h"
#include "libcontainer-c/linux/own_binary.h"

#include <unistd.h>

#define SAVED(key, member, shape) MEMBER(struct service_settings, key, member, shape, OPTIONAL)
static const struct shape settings_shape = {
    OBJECT_OF(struct service_settings, SAVED("root", runtime.root, &shape_string),
              SAVED("policy", runtime.policy, &shape_string),
              SAVED("profile", runtime.profile, &shape_string),
              SAVED("systemdCgroup", runtime.systemd_cgroup, &shape_bool),
              SAVED("gvisor", runtime.runsc.gvisor, &shape_bool),
              SAVED("noNetwork", runtime.runsc.no_network, &shape_bool),
              SAVED("platform", runtime.runsc.platform, ENUM_OF(platform_names)),
              SAVED("debugLog", runtime.runsc.debug_log, &shape_string),
              SAVED("log", log.path, &shape_string), SAVED("logJson", log.json, &shape_bool),
              SAVED("debug", log.debug, &shape_bool), SAVED("mcp", mcp, &shape_bool),
              SAVED("socket", socket, &shape_string), SAVED("socketMode", socket_mode, &shape_u64),
              SAVED("bases", bases, &shape_pairs), SAVED("pool", pool, &shape_u64),
              SAVED("concurrency", concurrency, &shape_u64), SAVED("perTenant", per_tenant, &shape_u64),
              SAVED("queue", queue, &shape_u64), SAVED("timeoutMs", timeout_ms, &shape_u64)),
};

/* The pid stays the same, so signals and systemd's LISTEN_PID need no passing on. */
bool service_become(struct arena *arena, const struct service_settings *settings, struct error *err)
{
    const char *program = own_helper_path(arena, "runcage-service", err);
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    shape_encode(&settings_shape, settings, NULL, writer);

    const struct bytes text = json_end(writer);
    if (!program)
        return false;
    execl(program, program, arena_strndup(arena, text.data, text.length - 1), NULL);
    return fail_errno(err, "exec %s", program);
}

bool service_settings_parse(struct arena *arena, const char *text, struct service_settings *settings,
                            struct error *err)
{
    const struct json *root = NULL;

    *settings = (struct service_settings){0};
    return json_parse(arena, "the settings", part_of_text(text), JSON_STRICT, &root, err) &&
           shape_decode(&settings_shape, root, settings, &(struct decoding){.arena = arena, .err = err});
}
