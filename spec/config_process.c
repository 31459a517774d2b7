/* The "process" object of config.json. */
#include "spec/config.h"

#include "base/text.h"
#include "spec/config_fields.h"

#include <string.h>
#include <sys/resource.h>

#define RLIMIT(resource)                       \
    {                                          \
        "RLIMIT_" #resource, RLIMIT_##resource \
    }

const struct name rlimit_names[] = {
    RLIMIT(AS),      RLIMIT(CORE),     RLIMIT(CPU),        RLIMIT(DATA),   RLIMIT(FSIZE), RLIMIT(LOCKS),
    RLIMIT(MEMLOCK), RLIMIT(MSGQUEUE), RLIMIT(NICE),       RLIMIT(NOFILE), RLIMIT(NPROC), RLIMIT(RSS),
    RLIMIT(RTPRIO),  RLIMIT(RTTIME),   RLIMIT(SIGPENDING), RLIMIT(STACK),  {0},
};

const char *environment_find(string_list env, const char *name)
{
    const size_t length = strlen(name);
    const char *value = NULL;

    FOR_EACH (entry, env)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            value = *entry + length + 1;
    return value;
}

/* To setresuid, the highest ID means "stay as you are", which would leave the workload root. */
static bool finish_user(void *out, const struct json *value, struct decoding *decoding)
{
    const struct user *user = out;

    if (user->uid == UINT32_MAX || user->gid == UINT32_MAX)
        return json_fail(json_member(value, user->uid == UINT32_MAX ? "uid" : "gid"), decoding->err,
                         "4294967295 is not a valid ID");
    return true;
}

static bool check_environment(const struct json *env, struct error *err)
{
    for (const struct json *entry = env ? env->first : NULL; entry; entry = entry->next)
        if (entry->text[0] == '=' || !strchr(entry->text, '='))
            return json_fail(entry, err, "expected NAME=value");
    return true;
}

static bool check_rlimits(const struct process *process, const struct json *rlimits, struct error *err)
{
    const struct json *entry = rlimits ? rlimits->first : NULL;
    uint32_t seen = 0;

    for (const struct process_limit *limit = process->rlimits.items; entry; entry = entry->next, limit++) {
        if (seen & 1U << limit->resource)
            return json_fail(entry, err, "%s is given twice", name_of(rlimit_names, limit->resource));
        if (limit->soft > limit->hard)
            return json_fail(entry, err, "the soft limit is above the hard one");
        seen |= 1U << limit->resource;
    }
    return true;
}

static bool finish_process(void *out, const struct json *value, struct decoding *decoding)
{
    const struct process *process = out;

    if (process->args.count == 0 || text_is_empty(process->args.items[0]))
        return json_fail(json_member(value, "args"), decoding->err, "must name a program");
    if (process->cwd[0] != '/')
        return json_fail(json_member(value, "cwd"), decoding->err, "must be an absolute path");
    return check_environment(json_member(value, "env"), decoding->err) &&
           check_rlimits(process, json_member(value, "rlimits"), decoding->err);
}

#define THIS struct console_size
static const struct shape console_size_shape = {
    OBJECT_OF(THIS, PASS("height", height, &shape_u32), PASS("width", width, &shape_u32)),
};
#undef THIS

#define THIS struct user
static const struct shape user_shape = {
    OBJECT_OF(THIS, ROW("uid", uid, &shape_u32, CLASS_PASS, ALWAYS_WRITTEN),
              ROW("gid", gid, &shape_u32, CLASS_PASS, ALWAYS_WRITTEN),
              PASS("umask", umask, MAYBE_BETWEEN(0, UINT32_MAX)),
              PASS("additionalGids", additional_gids, LIST_OF(&shape_u32)),
              PASS("username", name, &shape_string)),
    .finish = finish_user,
};
#undef THIS

#define THIS struct capabilities
static const struct shape capabilities_shape = {
    OBJECT_OF(THIS, ADJUST("bounding", bounding, &capability_set_shape),
              ADJUST("effective", effective, &capability_set_shape),
              ADJUST("inheritable", inheritable, &capability_set_shape),
              ADJUST("permitted", permitted, &capability_set_shape),
              ADJUST("ambient", ambient, &capability_set_shape)),
};
#undef THIS

#define THIS struct process_limit
static const struct shape rlimit_shape = {
    OBJECT_OF(THIS, PASS_REQUIRED("type", resource, ENUM_OF(rlimit_names)),
              ADJUST_REQUIRED("hard", hard, &shape_u64), ADJUST_REQUIRED("soft", soft, &shape_u64)),
};
#undef THIS

#define THIS struct process
const struct shape process_shape = {
    OBJECT_OF(
        THIS, PASS("terminal", terminal, &shape_bool), PASS("consoleSize", console_size, &console_size_shape),
        ROW("user", user, &user_shape, CLASS_PASS, ALWAYS_WRITTEN),
        ADJUST_REQUIRED("args", args, &shape_strings), ADJUST("env", env, &shape_strings),
        PASS_REQUIRED("cwd", cwd, &shape_string), ADJUST("capabilities", capabilities, &capabilities_shape),
        ADJUST("rlimits", rlimits, LIST_OF(&rlimit_shape)),
        ADJUST("noNewPrivileges", no_new_privileges, &shape_bool),
        PASS("apparmorProfile", apparmor_profile, &shape_string),
        ADJUST("oomScoreAdj", oom_score_adj, MAYBE_BETWEEN(-1000, 1000)), UNSUPPORTED("selinuxLabel"),
        UNSUPPORTED("execCPUAffinity"), REFUSE_UNSUPPORTED("scheduler"), REFUSE_UNSUPPORTED("ioPriority"),
        REFUSE_UNSUPPORTED("commandLine")),
    .finish = finish_process,
};
#undef THIS
