#include "libcontainer-c/session/recipe.h"

#include "base/text.h"

#include <string.h>

#define ITEM(key, member, schema) MEMBER(struct sandbox_recipe, key, member, schema, OPTIONAL)
const struct schema sandbox_recipe_schema = {
    OBJECT_OF(struct sandbox_recipe, ITEM("version", version, &schema_u32),
              ITEM("policy", policy, &schema_string), ITEM("systemdCgroup", systemd_cgroup, &schema_bool),
              ITEM("inputs", once.inputs, &schema_strings), ITEM("mounts", once.mounts, &schema_strings),
              ITEM("env", once.env, &schema_strings), ITEM("limits", once.limits, &schema_strings),
              ITEM("allow", once.allow, &schema_strings), ITEM("artifacts", once.artifacts, &schema_string),
              ITEM("principal", once.principal, &schema_string), ITEM("noSudo", once.no_sudo, &schema_bool),
              ITEM("allowOut", allow_out, &schema_strings), ITEM("denyOut", deny_out, &schema_strings),
              MEMBER(struct sandbox_recipe, "record", record, &session_record_schema, REQUIRED),
              ITEM("leftMs", left_ms, &schema_u64)),
};

static bool check_text(const char *flag, string_list values, struct error *err)
{
    FOR_EACH (value, values)
        if (!text_is_utf8(*value, strlen(*value)))
            return fail(err, "the sandbox cannot be made again, because one of its %s is not UTF-8", flag);
    return true;
}

bool sandbox_recipe_format(struct arena *arena, const struct sandbox_recipe *recipe, struct bytes *text,
                           struct error *err)
{
    *text = schema_format(arena, &sandbox_recipe_schema, recipe);
    return check_text("variables", recipe->once.env, err) && check_text("inputs", recipe->once.inputs, err) &&
           check_text("mounts", recipe->once.mounts, err);
}

bool sandbox_recipe_parse(struct arena *arena, struct bytes text, struct sandbox_recipe *recipe,
                          struct error *err)
{
    return schema_parse(arena, "the sandbox's recipe", text, &sandbox_recipe_schema, recipe, err) &&
           (recipe->version <= RECIPE_VERSION || fail(err, "a later release of runcage made the sandbox"));
}
