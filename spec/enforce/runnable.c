/* Configs that are well formed but cannot be run, whatever the profile. */
#include "spec/enforce/rules.h"

#include "base/text.h"

bool check_supported(const struct config *config, struct error *err)
{
    FOR_EACH (field, config->unsupported)
        if (field->kind == FIELD_UNSUPPORTED || field->kind == FIELD_REFUSED_AND_UNSUPPORTED)
            return fail(err, "%s is not supported", field->path);
    return true;
}

/* Init reports the listener's descriptor with write(). If write() itself waited for the listener, init would
 * hang. */
static bool check_listener(const struct seccomp_profile *profile, struct error *err)
{
    if (!profile || !seccomp_profile_notifies(profile))
        return true;
    if (profile->default_action == ACTION_NOTIFY)
        return fail(err, "linux.seccomp: SCMP_ACT_NOTIFY cannot be used as default action");
    FOR_EACH (rule, profile->rules)
        if (rule->action == ACTION_NOTIFY && strings_contain(rule->names, "write"))
            return fail(err, "linux.seccomp: SCMP_ACT_NOTIFY cannot be used for the write syscall");
    return !text_is_empty(profile->listener_path) ||
           fail(err, "linux.seccomp: SCMP_ACT_NOTIFY needs a listenerPath");
}

static bool check_mounts(const struct config *config, struct error *err)
{
    FOR_EACH (mount, config->mounts) {
        const struct mount_options *options = &mount->options;

        if (options->copy_up && !text_equal(mount->type, "tmpfs"))
            return fail(err, "mount %s: only a tmpfs can have the option tmpcopyup", mount->destination);
        if (options->id_mapping != MAP_NOTHING && mount->uid_mappings.count == 0 &&
            !config_namespace(config, NS_USER))
            return fail(err, "mount %s: an ID-mapped mount needs mappings of its own, or a user namespace",
                        mount->destination);
    }
    return true;
}

/* Without a namespace of the container's own, its hostname or sysctl would change the host's. */
static bool check_settings_are_private(const struct config *config, const struct facts *facts,
                                       struct error *err)
{
    if ((!text_is_empty(config->hostname) || !text_is_empty(config->domainname)) &&
        !config_namespace(config, NS_UTS))
        return fail(err, "unable to set hostname without a private UTS namespace");
    FOR_EACH (sysctl, config->sysctl) {
        const enum namespace_type type = sysctl_namespace(sysctl->key);

        if (type == NS_TYPES)
            return fail(err, "sysctl \"%s\" is not in a separate kernel namespace", sysctl->key);
        if (!config_namespace(config, type) || facts->namespaces[type] == USED_BY_HOST)
            return fail(err, "sysctl \"%s\" is not allowed in the host's %s namespace", sysctl->key,
                        name_of(namespace_names, (int)type));
    }
    return true;
}

bool check_runnable(const struct sandbox_plan *plan, const struct facts *facts, struct error *err)
{
    const struct config *config = &plan->config;

    if (facts->cgroup_occupied)
        return fail(err, "container's cgroup is not empty: %s", config->cgroups_path);
    return check_supported(config, err) && check_listener(config->seccomp, err) &&
           check_mounts(config, err) && check_settings_are_private(config, facts, err);
}
