#include "spec/saved_plan.h"

enum { SAVED_PLAN_VERSION = 1 };

struct saved_limit {
    const char *name;
    uint64_t value;
};

struct saved {
    uint32_t version;
    struct plan plan;
    LIST(struct saved_limit) limits;
    const char *profile_name;
};

static const struct schema limit_schema = {
    OBJECT_OF(struct saved_limit, MEMBER(struct saved_limit, "value", value, &schema_u64, REQUIRED)),
};

#define SAVED(key, member, schema, presence) MEMBER(struct saved, key, member, schema, presence)
static const struct schema saved_plan_schema = {
    OBJECT_OF(struct saved, SAVED("version", version, &schema_u32, REQUIRED),
              SAVED("config", plan.sandbox.config, &config_schema, REQUIRED),
              SAVED("backend", plan.sandbox.backend, ENUM_OF(backend_names), REQUIRED),
              SAVED("mostPids", plan.sandbox.gvisor.max_pids, &schema_u64, OPTIONAL),
              SAVED("pidsInside", plan.sandbox.gvisor.pids, &schema_maybe, OPTIONAL),
              SAVED("vmMemory", plan.sandbox.microvm.memory, &schema_u64, OPTIONAL),
              SAVED("vmHostMemory", plan.sandbox.microvm.host_memory, &schema_u64, OPTIONAL),
              SAVED("vmHostPids", plan.sandbox.microvm.host_pids, &schema_maybe, OPTIONAL),
              SAVED("enforced", plan.sandbox.enforced, &schema_bool, REQUIRED),
              SAVED("layered", plan.sandbox.layered, &schema_bool, REQUIRED),
              SAVED("writesToLayer", plan.sandbox.writes_to_layer, &schema_bool, OPTIONAL),
              SAVED("layerPath", plan.sandbox.layer_path, &schema_string, OPTIONAL),
              SAVED("engineMayWrite", plan.sandbox.engine_may_write, &schema_bool, OPTIONAL),
              SAVED("suppliesHome", plan.process.supplies_home, &schema_bool, OPTIONAL),
              SAVED("scratchPlaces", plan.sandbox.scratch_places, &schema_strings, OPTIONAL),
              SAVED("scratchOnDisk", plan.sandbox.scratch_on_disk, &schema_bool, OPTIONAL),
              SAVED("uniqueIds", plan.sandbox.unique_ids, &schema_bool, REQUIRED),
              SAVED("sealed", plan.sandbox.sealed, &schema_bool, REQUIRED),
              SAVED("ownTrust", plan.sandbox.own_trust, &schema_bool, OPTIONAL),
              SAVED("filtered", plan.sandbox.filtered, &schema_bool, REQUIRED),
              SAVED("sudo", plan.sandbox.sudo, &schema_bool, OPTIONAL),
              SAVED("idle", plan.sandbox.idle, &schema_bool, REQUIRED),
              SAVED("droppedEnv", plan.process.dropped_env, &schema_strings, OPTIONAL),
              SAVED("requested", plan.sandbox.requested, POINTER_TO(&resources_schema), OPTIONAL),
              SAVED("limits", limits, MAP_OF(&limit_schema), REQUIRED),
              SAVED("profileName", profile_name, &schema_string, REQUIRED)),
};

struct bytes saved_plan_encode(struct arena *arena, const struct plan *plan, const struct profile *profile)
{
    struct saved saved = {.version = SAVED_PLAN_VERSION, .plan = *plan, .profile_name = profile->name};
    struct process_config process = plan->process.config;
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    process.args = (string_list){(const char *[]){"-"}, 1, 0};
    saved.plan.sandbox.config.process = &process;
    saved.plan.sandbox.config.hooks = (struct hooks){0};
    for (enum limit limit = 0; limit < LIMITS; limit++)
        LIST_PUSH(arena, saved.limits, (struct saved_limit){limit_name(limit), plan->sandbox.limits[limit]});
    json_open_object(writer, NULL);
    schema_encode_members(&saved_plan_schema, &saved, writer);
    json_open_object(writer, "profile");
    profile_encode_members(profile, writer);
    json_close_object(writer);
    json_close_object(writer);
    return json_end(writer);
}

bool saved_plan_parse(struct arena *arena, const char *name, struct bytes text, struct saved_plan *saved_plan,
                      struct error *err)
{
    struct decoding decoding = {.arena = arena, .err = err};
    struct saved saved = {0};
    const struct json *root = NULL;

    if (!json_parse(arena, name, text, JSON_STRICT, &root, err) ||
        !schema_decode(&saved_plan_schema, root, &saved, &decoding))
        return false;
    if (saved.version != SAVED_PLAN_VERSION || !json_member(root, "profile"))
        return json_fail(root, err, "expected version %d, with a profile", SAVED_PLAN_VERSION);

    /* A limit that is missing stays 0, which allows nothing. */
    *saved_plan = (struct saved_plan){.plan = saved.plan, .profile.name = saved.profile_name};
    saved_plan->plan.process.config = *saved.plan.sandbox.config.process;
    saved_plan->plan.sandbox.config.process = NULL;
    FOR_EACH (limit, saved.limits)
        if (limit_from_name(limit->name) != LIMITS)
            saved_plan->plan.sandbox.limits[limit_from_name(limit->name)] = limit->value;
    return profile_apply(arena, &saved_plan->profile, json_member(root, "profile"), err);
}
