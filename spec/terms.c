#include "spec/terms.h"

enum { TERMS_VERSION = 1 };

struct saved_limit {
    const char *name;
    uint64_t value;
};

struct saved_terms {
    uint32_t version;
    struct plan plan;
    LIST(struct saved_limit) limits;
    const char *profile_name;
};

static const struct shape limit_shape = {
    OBJECT_OF(struct saved_limit, MEMBER(struct saved_limit, "value", value, &shape_u64, REQUIRED)),
};

#define SAVED(key, member, shape, presence) MEMBER(struct saved_terms, key, member, shape, presence)
static const struct shape terms_shape = {
    OBJECT_OF(struct saved_terms, SAVED("version", version, &shape_u32, REQUIRED),
              SAVED("config", plan.config, &config_shape, REQUIRED),
              SAVED("backend", plan.backend, ENUM_OF(backend_names), REQUIRED),
              SAVED("mostPids", plan.gvisor.most_pids, &shape_u64, OPTIONAL),
              SAVED("pidsInside", plan.gvisor.pids, &shape_maybe, OPTIONAL),
              SAVED("vmMemory", plan.microvm.memory, &shape_u64, OPTIONAL),
              SAVED("vmHostMemory", plan.microvm.host_memory, &shape_u64, OPTIONAL),
              SAVED("vmHostPids", plan.microvm.host_pids, &shape_maybe, OPTIONAL),
              SAVED("enforced", plan.enforced, &shape_bool, REQUIRED),
              SAVED("layered", plan.layered, &shape_bool, REQUIRED),
              SAVED("writesToLayer", plan.writes_to_layer, &shape_bool, OPTIONAL),
              SAVED("layerPath", plan.layer_path, &shape_string, OPTIONAL),
              SAVED("engineMayWrite", plan.engine_may_write, &shape_bool, OPTIONAL),
              SAVED("suppliesHome", plan.supplies_home, &shape_bool, OPTIONAL),
              SAVED("scratchPlaces", plan.scratch_places, &shape_strings, OPTIONAL),
              SAVED("scratchOnDisk", plan.scratch_on_disk, &shape_bool, OPTIONAL),
              SAVED("uniqueIds", plan.unique_ids, &shape_bool, REQUIRED),
              SAVED("sealed", plan.sealed, &shape_bool, REQUIRED),
              SAVED("ownTrust", plan.own_trust, &shape_bool, OPTIONAL),
              SAVED("filtered", plan.filtered, &shape_bool, REQUIRED),
              SAVED("idle", plan.idle, &shape_bool, REQUIRED),
              SAVED("droppedEnv", plan.dropped_env, &shape_strings, OPTIONAL),
              SAVED("requested", plan.requested, POINTER_TO(&resources_shape), OPTIONAL),
              SAVED("limits", limits, MAP_OF(&limit_shape), REQUIRED),
              SAVED("profileName", profile_name, &shape_string, REQUIRED)),
};

struct bytes terms_encode(struct arena *arena, const struct plan *plan, const struct profile *profile)
{
    struct saved_terms saved = {.version = TERMS_VERSION, .plan = *plan, .profile_name = profile->name};
    struct process process = *plan->config.process;
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    process.args = (string_list){(const char *[]){"-"}, 1, 0};
    saved.plan.config.process = &process;
    saved.plan.config.hooks = (struct hooks){0};
    for (enum limit limit = 0; limit < LIMITS; limit++)
        LIST_PUSH(arena, saved.limits, (struct saved_limit){limit_name(limit), plan->limits[limit]});
    json_open_object(writer, NULL);
    shape_encode_members(&terms_shape, &saved, writer);
    json_open_object(writer, "profile");
    profile_encode_members(profile, writer);
    json_close_object(writer);
    json_close_object(writer);
    return json_end(writer);
}

bool terms_parse(struct arena *arena, const char *name, struct bytes text, struct terms *terms,
                 struct error *err)
{
    struct decoding decoding = {.arena = arena, .err = err};
    struct saved_terms saved = {0};
    const struct json *root = NULL;

    if (!json_parse(arena, name, text, JSON_STRICT, &root, err) ||
        !shape_decode(&terms_shape, root, &saved, &decoding))
        return false;
    if (saved.version != TERMS_VERSION || !json_member(root, "profile"))
        return json_fail(root, err, "expected version %d, with a profile", TERMS_VERSION);

    /* A limit that is missing stays 0, which allows nothing. */
    *terms = (struct terms){.plan = saved.plan, .profile.name = saved.profile_name};
    FOR_EACH (limit, saved.limits)
        if (limit_from_name(limit->name) != LIMITS)
            terms->plan.limits[limit_from_name(limit->name)] = limit->value;
    return profile_apply(arena, &terms->profile, json_member(root, "profile"), err);
}
