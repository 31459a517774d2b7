#include "libcontainer-c/session/handover.h"

#include "libcontainer-c/linux/own_binary.h"

#include <unistd.h>

#define SAVED(key, member, schema) MEMBER(struct runtime, key, member, schema, OPTIONAL)
const struct schema runtime_schema = {
    OBJECT_OF(struct runtime, SAVED("root", root, &schema_string), SAVED("policy", policy, &schema_string),
              SAVED("profile", profile, &schema_string), SAVED("systemdCgroup", systemd_cgroup, &schema_bool),
              SAVED("gvisor", runsc.gvisor, &schema_bool), SAVED("noNetwork", runsc.no_network, &schema_bool),
              SAVED("platform", runsc.platform, ENUM_OF(platform_names)),
              SAVED("noDirectfs", runsc.no_directfs, &schema_bool),
              SAVED("directfs", runsc.directfs, &schema_bool),
              SAVED("ignoredFlags", runsc.ignored, &schema_strings),
              SAVED("debugLog", runsc.debug_log, &schema_string)),
};
#undef SAVED

#define SAVED(key, member, schema) MEMBER(struct log_settings, key, member, schema, OPTIONAL)
const struct schema log_settings_schema = {
    OBJECT_OF(struct log_settings, SAVED("path", path, &schema_string), SAVED("json", json, &schema_bool),
              SAVED("debug", debug, &schema_bool)),
};

/* The pid stays the same, so signals and systemd's LISTEN_PID need no passing on. */
bool handover_become(struct arena *arena, const char *helper, const struct schema *schema,
                     const void *settings, struct error *err)
{
    const char *program = own_helper_path(arena, helper, err);
    const struct bytes text = schema_format(arena, schema, settings);

    if (!program)
        return false;
    execl(program, program, arena_strndup(arena, text.data, text.length - 1), NULL);
    return fail_errno(err, "exec %s", program);
}
