#include "cmd/runcage/create_flags.h"

#include "base/log.h"
#include "base/number.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>

struct exec_flags {
    struct exec_options options;
    const char *preserve_fds, *process, *cwd, *user, *label, *apparmor;
    string_list env, additional_gids, capabilities;
    struct maybe no_new_privs;
    bool tty;
};

/* What a process file leaves unsaid is the container's, as in runc. */
static void inherit(const struct process_config *init, bool has_capabilities, struct process_config *process)
{
    if (!has_capabilities)
        process->capabilities = init->capabilities;
    if (text_is_empty(process->apparmor_profile))
        process->apparmor_profile = init->apparmor_profile;
    if (text_is_empty(process->selinux_label))
        process->selinux_label = init->selinux_label;
    if (!process->exec_cpu_affinity.initial && !process->exec_cpu_affinity.final)
        process->exec_cpu_affinity = init->exec_cpu_affinity;
    process->user.umask = process->user.umask.set ? process->user.umask : init->user.umask;
    process->oom_score_adj = process->oom_score_adj.set ? process->oom_score_adj : init->oom_score_adj;
    process->scheduler = process->scheduler ? process->scheduler : init->scheduler;
    process->io_priority = process->io_priority ? process->io_priority : init->io_priority;
}

static bool read_process_file(struct arena *arena, const char *path, const struct process_config *init,
                              struct process_config *process, unsupported_list *unsupported,
                              struct error *err)
{
    const struct json *root = NULL;
    struct bytes text;

    if (!file_read(arena, AT_FDCWD, path, JSON_MAX_BYTES, &text, err) ||
        !config_part_parse(arena, path, text, &process_schema, process, unsupported, err) ||
        !json_parse(arena, path, text, JSON_STRICT, &root, err))
        return false;

    const struct json *capabilities = json_member(root, "capabilities");
    inherit(init, capabilities && capabilities->type != JSON_NULL, process);
    return true;
}

static bool parse_id(const char *text, const char *flag, uint32_t *id, struct error *err)
{
    uint64_t number = 0;

    if (!number_parse_u64(text, &number) || number >= UINT32_MAX)
        return fail(err, "invalid ID \"%s\" for --%s: it must be a number", text, flag);
    *id = (uint32_t)number;
    return true;
}

static bool set_user(struct arena *arena, const struct exec_flags *flags, struct user *user,
                     struct error *err)
{
    char *gid = flags->user ? arena_strdup(arena, flags->user) : NULL;
    const char *uid = strsep(&gid, ":");
    uint32_t additional = 0;

    if ((uid && !parse_id(uid, "user", &user->uid, err)) || (gid && !parse_id(gid, "user", &user->gid, err)))
        return false;
    LIST_DETACH(arena, user->additional_gids);
    FOR_EACH (text, flags->additional_gids) {
        if (!parse_id(*text, "additional-gids", &additional, err))
            return false;
        LIST_PUSH(arena, user->additional_gids, additional);
    }
    return true;
}

static void add_capabilities(string_list names, struct capabilities *held)
{
    FOR_EACH (name, names) {
        const int number = capability_from_name(*name);

        if (number < 0) {
            log_warning("ignoring unknown capability %s", *name);
            continue;
        }
        held->bounding |= CAPABILITY(number);
        held->effective |= CAPABILITY(number);
        held->permitted |= CAPABILITY(number);
        held->ambient |= CAPABILITY(number) & held->inheritable;
    }
}

static bool describe(struct arena *arena, const void *context, const struct process_config *init,
                     struct process_config *process, unsupported_list *unsupported, struct error *err)
{
    const struct call *call = context;
    const struct exec_flags *flags = call->flags;
    const size_t skipped = call->operands.count > 1 && text_equal(call->operands.items[1], "--") ? 2 : 1;

    if (flags->process)
        return read_process_file(arena, flags->process, init, process, unsupported, err);
    *process = *init;
    process->args = (string_list){call->operands.items + skipped, call->operands.count - skipped, 0};
    process->terminal = flags->tty;
    process->no_new_privileges =
        flags->no_new_privs.set ? flags->no_new_privs.value : init->no_new_privileges;
    process->cwd = flags->cwd ? flags->cwd : init->cwd;
    process->apparmor_profile = flags->apparmor ? flags->apparmor : init->apparmor_profile;
    process->selinux_label = flags->label ? flags->label : init->selinux_label;
    if (process->args.count == 0 || text_is_empty(process->args.items[0]))
        return fail(err, "exec args cannot be empty");
    if (process->cwd[0] != '/')
        return fail(err, "Cwd must be an absolute path");
    add_capabilities(flags->capabilities, &process->capabilities);
    if (!set_user(arena, flags, &process->user, err))
        return false;
    LIST_DETACH(arena, process->env);
    FOR_EACH (variable, flags->env) {
        if (**variable == '=' || !strchr(*variable, '='))
            return fail(err, "invalid value for --env: expected NAME=value");
        LIST_PUSH(arena, process->env, *variable);
    }
    return true;
}

static bool exec(struct call *call, struct error *err)
{
    const struct exec_flags *flags = call->flags;
    struct exec_options options = flags->options;

    options.id = call->operands.items[0];
    options.describe = describe;
    options.context = call;
    call->failure_status = 255;
    return (preserved_fds_from(flags->preserve_fds, 0, &options.preserved_fds, err) &&
            container_exec(&call->runtime, &options, &call->exit_status, err)) ||
           fail_within(err, "exec failed");
}

#define THIS struct exec_flags
static const struct flag flags[] = {
    FLAG(THIS, "process", "p", "FILE",
         "the process as JSON, in place of COMMAND and the flags that describe it", process),
    FLAG(THIS, "cwd", NULL, "DIR", "the working directory", cwd),
    REPEATED_FLAG(THIS, "env", "e", "NAME=VALUE", "add a variable", env),
    FLAG(THIS, "tty", "t", NULL, "give it a terminal", tty),
    FLAG(THIS, "user", "u", "UID[:GID]", "the user", user),
    REPEATED_FLAG(THIS, "additional-gids", "g", "GID", "add a group", additional_gids),
    REPEATED_FLAG(THIS, "cap", "c", "CAP", "add a capability, if the profile allows it", capabilities),
    MAYBE_SWITCH(THIS, "no-new-privs", "set noNewPrivileges", no_new_privs),
    FLAG(THIS, "apparmor", NULL, "PROFILE", "the AppArmor profile", apparmor),
    FLAG(THIS, "process-label", NULL, "LABEL", "the SELinux label", label),
    FLAG(THIS, "detach", "d", NULL, "return once it has started", options.io.detach),
    IO_FLAGS(THIS),
    REPEATED_FLAG(THIS, "cgroup", NULL, "[CONTROLLER:]PATH", "run in this cgroup beneath the container's",
                  options.cgroups),
    FLAG(THIS, "ignore-paused", NULL, NULL, "in a paused container, wait for it to be resumed",
         options.ignore_paused),
    {0},
};

const struct verb verb_exec = {
    .name = "exec",
    .operands = "ID [COMMAND...]",
    .summary = "run another process in a container",
    .least_operands = 1,
    .max_operands = ANY_NUMBER,
    .flag_order = FLAGS_FIRST,
    .flags = flags,
    .flags_size = sizeof(THIS),
    .enters_container = true,
    .run = exec,
};
