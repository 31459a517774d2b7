/* Turns the options of `once` into a config and a changed profile. */
#include "libcontainer-c/admission/once.h"

#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/admission/host_base/host_base.h"
#include "libcontainer-c/admission/image.h"
#include "libcontainer-c/admission/warnings.h"
#include "spec/limit_names.h"
#include "spec/template.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *short_name(const char *key)
{
    return key + (text_starts_with(key, "limits.") ? strlen("limits.") : 0);
}

static bool apply_limit(struct arena *arena, const char *setting, struct profile *profile, struct error *err)
{
    char *value = arena_strdup(arena, short_name(setting));
    struct nearest nearest = {.word = strsep(&value, "=")};

    if (!value)
        return fail(err, "--limit %s: expected KEY=VALUE", setting);
    for (const struct profile_key *key = profile_keys; key->name; key++) {
        /* `gc` reads artifacts.keep from the policy later, and the other two bind a tenant and not one
         * sandbox, so a flag could have no effect on them. */
        if (key->kind != KEY_LIMIT || text_equal(key->name, "artifacts.keep") ||
            text_equal(key->name, "limits.sandboxes") || text_equal(key->name, "limits.storage"))
            continue;
        if (text_equal(short_name(key->name), nearest.word))
            return quantity_key_parse(key, value, (void *)((char *)profile + key->offset), err) ||
                   fail_within(err, "--limit %s", nearest.word);
        nearest_offer(&nearest, short_name(key->name));
    }
    if (nearest.name && strchr(nearest.name, '.') && nearest.distance < strlen(nearest.name) / 2)
        return fail(err, "--limit: unknown limit \"%s\" (did you mean \"%s\"?)", nearest.word, nearest.name);
    return fail(err, "--limit: unknown limit \"%s\" (%s)", nearest.word, limit_advice(arena, nearest.word));
}

/* Without an engine the only uplink is the host's network, and no port can be opened for listening. */
static bool open_network(struct arena *arena, string_list allowed, struct network_settings *network,
                         struct error *err)
{
    network->uplink = UPLINK_HOST;
    network->listen_is_dropped = network->listen.count > 0;
    network->listen = (string_list){0};
    LIST_DETACH(arena, network->allow);
    FOR_EACH (text, allowed) {
        struct network_rule rule;

        if (!rule_parse(*text, &rule, err))
            return fail_within(err, "--allow");
        LIST_PUSH(arena, network->allow, *text);
    }
    return true;
}

bool once_check_variables(string_list env, struct error *err)
{
    FOR_EACH (variable, env)
        if (**variable == '=' || !strchr(*variable, '=') || text_starts_with(*variable, "RUNCAGE_"))
            return fail(err, "--env: expected NAME=VALUE, with a name that does not start with RUNCAGE_");
    return true;
}

/* The caller of `once` is the operator, so its flags may loosen the profile as well as tighten it. */
static bool change_profile(struct admission *admission, const struct once_options *once, struct error *err)
{
    struct profile *profile = admission_edit_profile(admission);

    if (!profile->enforce)
        return fail(err, "%s needs a profile that enforces, and \"%s\" does not",
                    once->lasting ? "a lasting sandbox" : "once", profile->name);
    if (once->lasting && runtime_is_rootless())
        return fail(err, "a lasting sandbox needs root, so use sudo");
    if (!runtime_is_rootless())
        profile->identity = IDENTITY_UNIQUE;
    profile_grant_root_inside(profile);

    /* A pooled sandbox is made before its request, which so could not switch `sudo` off. */
    profile->sudo &= !once->no_sudo && !once->pooled;

    /* The profile is saved for `exec` and `update`, which run in another working directory, so the path must
     * be absolute. */
    if (once->artifacts)
        profile->artifacts.dir = runtime_absolute(admission->arena, once->artifacts);

    /* A pooled sandbox's artifacts stay in memory, but `enforce` adds /output only if some directory is
     * set. */
    if (once->pooled)
        profile->artifacts.dir = OUTPUT_PLACE;
    FOR_EACH (setting, once->limits)
        if (!apply_limit(admission->arena, *setting, profile, err))
            return false;
    if (!once_check_variables(once->env, err))
        return false;

    /* The service gives this warning once when it starts, and not for each sandbox of its pool. */
    if (!once->pooled)
        warn_of_listen(profile);
    return open_network(admission->arena, once->allow, &profile->network, err);
}

static void describe_process(struct arena *arena, const struct once_options *once,
                             struct process_config *process)
{
    const char *term = once->terminal ? getenv("TERM") : NULL;

    *process = (struct process_config){.terminal = once->terminal, .args = once->args, .cwd = "/workspace"};

    /* A config must name a program. This name stands in the audit log, and nothing ever runs it. */
    if (once->lasting)
        LIST_PUSH(arena, process->args, "(sandbox)");
    LIST_PUSH(arena, process->env, "PATH=" DEFAULT_PATH);
    LIST_PUSH(arena, process->env, "HOME=/root");
    LIST_PUSH(arena, process->env, "USER=root");
    LIST_PUSH(arena, process->env, "LOGNAME=root");
    LIST_PUSH(arena, process->env, "LANG=C.UTF-8");

    /* Python would otherwise hold its output back, and lose it if a cap ended the run. */
    LIST_PUSH(arena, process->env, "PYTHONUNBUFFERED=1");
    if (term && text_is_utf8(term, strlen(term)))
        LIST_PUSH(arena, process->env, arena_format(arena, "TERM=%s", term));
}

/* A --mount becomes a bind like a bundle's, and so is judged and masked like one. */
static bool add_mount(struct arena *arena, const char *given, struct config *config, struct error *err)
{
    static const char *const taken[] = {INPUT_PLACE, OUTPUT_PLACE};
    static const char *const writable[] = {"/tmp", "/var/tmp", "/workspace"};
    const char *source = runtime_absolute(arena, given);
    struct mount bind = {.destination = path_clean(arena, source), .type = "bind", .source = source};
    struct stat status;

    if (!*given || stat(source, &status) < 0)
        return *given ? fail_errno(err, "--mount %s", given) : fail(err, "--mount: the path is empty");
    FOR_EACH_IN_ARRAY (place, taken)
        if (path_within(bind.destination, *place))
            return fail(err, "--mount %s: the sandbox has its own %s (to copy it in: --input)", given,
                        *place);
    FOR_EACH_IN_ARRAY (place, writable)
        if (path_within(*place, bind.destination))
            return fail(err, "--mount %s would cover the sandbox's own %s", given, *place);

    const mode_t needed = S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH;
    if (!runtime_is_rootless() && !(status.st_mode & needed))
        return fail(err,
                    "--mount %s: other users may not read it, so the sandbox could not (to allow it: chmod "
                    "o+rX, or copy it in with --input)",
                    given);
    mount_options_add(arena, &bind.options, "rbind,rro,rnosuid,rnodev");
    LIST_PUSH(arena, config->mounts, bind);
    return true;
}

static bool choose_base(struct admission *admission, const struct once_options *once, struct error *err)
{
    struct config *config = &admission->config;

    config->root = (struct root){.path = once->rootfs};
    if (!once->image)
        return once->rootfs || (config->root.path = host_base_prepare(admission, err));
    if (!image_base_prepare(admission, once->image_tenant, once->image, err))
        return false;

    /* Whoever brings a project means to work in it. */
    if (once->workspace && admission->image.workdir)
        admission->image.workdir = "/workspace";

    const char *workdir = image_base_workdir(admission->arena, &admission->image);
    if (workdir)
        config->process->cwd = workdir;
    return once->lasting || image_base_choose_user(admission, err);
}

bool once_compose(struct admission *admission, const struct once_options *once, struct inputs *inputs,
                  struct error *err)
{
    struct arena *arena = admission->arena;
    struct config *config = &admission->config;

    if (!change_profile(admission, once, err) || !inputs_gather(admission, once->inputs, inputs, err) ||
        !config_template(arena, runtime_is_rootless(), geteuid(), getegid(), config, err))
        return false;

    /* The template's /dev/shm is like an engine's: 64 MiB, and noexec. This one allows execution and asks for
     * no size limit, which `enforce` then lowers to limits.scratch. */
    FOR_EACH (mount, config->mounts) {
        if (!text_equal(mount->destination, "/dev/shm"))
            continue;
        mount->options = (struct mount_options){0};
        mount_options_add(arena, &mount->options, "nosuid,nodev,mode=1777,size=0");
    }
    FOR_EACH (path, once->mounts)
        if (!add_mount(arena, *path, config, err))
            return false;
    describe_process(arena, once, config->process);
    config->process->capabilities.bounding = config->process->capabilities.permitted =
        config->process->capabilities.effective = admission->profile->capabilities;
    config->process->no_new_privileges = !admission->profile->sudo;
    if (once->principal)
        LIST_PUSH(arena, config->annotations, (struct pair){"io.runcage.principal", once->principal});

    /* There is no bundle; a relative rootfs is taken from the working directory. */
    admission->bundle = runtime_absolute(arena, ".");
    return choose_base(admission, once, err);
}

static void make_lasting(struct arena *arena, const char *id, struct plan *plan)
{
    plan->sandbox.lasting = true;
    plan->sandbox.scratch_on_disk = true;
    LIST_PUSH(arena, plan->sandbox.scratch_places, USER_HOME);
    plan->process.config.args = (string_list){0};
    LIST_DETACH(arena, plan->process.granted_env);
    LIST_PUSH(arena, plan->process.granted_env, arena_format(arena, "E2B_SANDBOX_ID=%s", id));
}

bool once_populate(struct admission *admission, const char *id, const struct once_options *once,
                   const struct inputs *inputs, struct error *err)
{
    struct verdict *verdict = &admission->verdict;

    verdict->plan.process.granted_env = once->env;
    if (once->image)
        image_base_populate(admission);
    if (once->lasting)
        make_lasting(admission->arena, id, &verdict->plan);
    verdict->plan.sandbox.has_reaper = true;
    verdict->plan.sandbox.reports_denials = true;
    LIST_PUSH(admission->arena, verdict->plan.sandbox.scratch_places, "/var/tmp");
    LIST_PUSH_ALL(admission->arena, verdict->decisions, inputs->decisions);
    plan_supply(admission->arena, &verdict->plan.sandbox, INPUT_PLACE, inputs->files);

    const bool on_host_base = once->image ? admission->image.bottom == BOTTOM_HOST_BASE : !once->rootfs;
    return !on_host_base || host_base_add_mounts(admission, err);
}
