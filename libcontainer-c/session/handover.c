#include "libcontainer-c/session/handover.h"

#include "base/parts.h"
#include "libcontainer-c/linux/own_binary.h"

#include <string.h>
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
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    schema_encode(schema, settings, NULL, writer);

    const struct bytes text = json_end(writer);
    if (!program)
        return false;
    execl(program, program, arena_strndup(arena, text.data, text.length - 1), NULL);
    return fail_errno(err, "exec %s", program);
}

bool handover_parse(struct arena *arena, const char *text, const struct schema *schema, void *settings,
                    struct error *err)
{
    const struct json *root = NULL;

    memset(settings, 0, schema->size);
    return json_parse(arena, "the settings", part_of_text(text), JSON_STRICT, &root, err) &&
           schema_decode(schema, root, settings, &(struct decoding){.arena = arena, .err = err});
}
