#include "libcontainer-c/handover.h"

#include "base/parts.h"
#include "libcontainer-c/linux/own_binary.h"

#include <string.h>
#include <unistd.h>

#define SAVED(key, member, shape) MEMBER(struct runtime, key, member, shape, OPTIONAL)
const struct shape runtime_shape = {
    OBJECT_OF(struct runtime, SAVED("root", root, &shape_string), SAVED("policy", policy, &shape_string),
              SAVED("profile", profile, &shape_string), SAVED("systemdCgroup", systemd_cgroup, &shape_bool),
              SAVED("gvisor", runsc.gvisor, &shape_bool), SAVED("noNetwork", runsc.no_network, &shape_bool),
              SAVED("platform", runsc.platform, ENUM_OF(platform_names)),
              SAVED("noDirectfs", runsc.no_directfs, &shape_bool),
              SAVED("directfs", runsc.directfs, &shape_bool),
              SAVED("ignoredFlags", runsc.ignored, &shape_strings),
              SAVED("debugLog", runsc.debug_log, &shape_string)),
};
#undef SAVED

#define SAVED(key, member, shape) MEMBER(struct log_settings, key, member, shape, OPTIONAL)
const struct shape log_settings_shape = {
    OBJECT_OF(struct log_settings, SAVED("path", path, &shape_string), SAVED("json", json, &shape_bool),
              SAVED("debug", debug, &shape_bool)),
};

/* The pid stays the same, so signals and systemd's LISTEN_PID need no passing on. */
bool handover_become(struct arena *arena, const char *helper, const struct shape *shape, const void *settings,
                     struct error *err)
{
    const char *program = own_helper_path(arena, helper, err);
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    shape_encode(shape, settings, NULL, writer);

    const struct bytes text = json_end(writer);
    if (!program)
        return false;
    execl(program, program, arena_strndup(arena, text.data, text.length - 1), NULL);
    return fail_errno(err, "exec %s", program);
}

bool handover_parse(struct arena *arena, const char *text, const struct shape *shape, void *settings,
                    struct error *err)
{
    const struct json *root = NULL;

    memset(settings, 0, shape->size);
    return json_parse(arena, "the settings", part_of_text(text), JSON_STRICT, &root, err) &&
           shape_decode(shape, root, settings, &(struct decoding){.arena = arena, .err = err});
}
