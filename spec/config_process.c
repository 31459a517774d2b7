/* The tables that read and validate the "process" object of config.json, and helpers for its environment. */
#include "spec/config.h"

#include "base/number.h"
#include "base/text.h"
#include "spec/config_fields.h"

#include <linux/sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

const struct name rlimit_names[] = {
    NAMED(RLIMIT_AS),
    NAMED(RLIMIT_CORE),
    NAMED(RLIMIT_CPU),
    NAMED(RLIMIT_DATA),
    NAMED(RLIMIT_FSIZE),
    NAMED(RLIMIT_LOCKS),
    NAMED(RLIMIT_MEMLOCK),
    NAMED(RLIMIT_MSGQUEUE),
    NAMED(RLIMIT_NICE),
    NAMED(RLIMIT_NOFILE),
    NAMED(RLIMIT_NPROC),
    NAMED(RLIMIT_RSS),
    NAMED(RLIMIT_RTPRIO),
    NAMED(RLIMIT_RTTIME),
    NAMED(RLIMIT_SIGPENDING),
    NAMED(RLIMIT_STACK),
    {0},
};

string_list environment_without(struct arena *arena, string_list env, const char *name)
{
    const char *prefix = arena_format(arena, "%s=", name);
    string_list rest = {0};

    FOR_EACH (entry, env)
        if (!text_starts_with(*entry, prefix))
            LIST_PUSH(arena, rest, *entry);
    return rest;
}

const char *environment_find(string_list env, const char *name)
{
    const size_t length = strlen(name);
    const char *value = NULL;

    FOR_EACH (entry, env)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            value = *entry + length + 1;
    return value;
}

/* Orders pointers to entries by the variable's name, and entries of the same name by their position. */
static int compare_names(const void *a, const void *b)
{
    const char *const *left = *(const char *const *const *)a;
    const char *const *right = *(const char *const *const *)b;
    const int order = strncmp(*left, *right, strcspn(*left, "=") + 1);

    return order != 0 ? order : (left > right) - (left < right);
}

string_list environment_without_repeats(struct arena *arena, string_list env)
{
    const char ***sorted = arena_alloc(arena, env.count, sizeof *sorted);
    string_list kept = {0};

    LIST_DETACH(arena, env);
    for (size_t i = 0; i < env.count; i++)
        sorted[i] = &env.items[i];
    qsort(sorted, env.count, sizeof *sorted, compare_names);
    for (size_t i = 0; i + 1 < env.count; i++)
        if (strncmp(*sorted[i], *sorted[i + 1], strcspn(*sorted[i], "=") + 1) == 0)
            *sorted[i] = NULL;
    FOR_EACH (entry, env)
        if (*entry)
            LIST_PUSH(arena, kept, *entry);
    return kept;
}

/* setresuid reads the highest ID as "leave unchanged", which would leave the workload running as root. */
static bool finish_user(void *out, const struct json *value, struct decoding *decoding)
{
    const struct user *user = out;

    if (user->uid == UINT32_MAX || user->gid == UINT32_MAX)
        return json_fail(json_member(value, user->uid == UINT32_MAX ? "uid" : "gid"), decoding->err,
                         "4294967295 is not a valid ID");
    return true;
}

static bool check_rlimits(const struct process_config *process, const struct json *rlimits, struct error *err)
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
    const struct process_config *process = out;

    if (process->args.count == 0 || text_is_empty(process->args.items[0]))
        return json_fail(json_member(value, "args"), decoding->err, "must name a program");
    if (process->cwd[0] != '/')
        return json_fail(json_member(value, "cwd"), decoding->err, "must be an absolute path");
    JSON_FOR_EACH (entry, json_member(value, "env"))
        if (entry->text[0] == '=' || !strchr(entry->text, '='))
            return json_fail(entry, decoding->err, "expected NAME=value");
    return check_rlimits(process, json_member(value, "rlimits"), decoding->err);
}

#define THIS struct console_size
static const struct schema console_size_schema = {
    OBJECT_OF(THIS, PASS("height", height, &schema_u32), PASS("width", width, &schema_u32)),
};
#undef THIS

#define THIS struct user
static const struct schema user_schema = {
    OBJECT_OF(THIS, ROW("uid", uid, &schema_u32, CLASS_PASS, ALWAYS_WRITTEN),
              ROW("gid", gid, &schema_u32, CLASS_PASS, ALWAYS_WRITTEN),
              PASS("umask", umask, MAYBE_BETWEEN(0, UINT32_MAX)),
              PASS("additionalGids", additional_gids, LIST_OF(&schema_u32)),
              PASS("username", name, &schema_string)),
    .finish = finish_user,
};
#undef THIS

#define THIS struct capabilities
static const struct schema capabilities_schema = {
    OBJECT_OF(THIS, ADJUST("bounding", bounding, &capability_set_schema),
              ADJUST("effective", effective, &capability_set_schema),
              ADJUST("inheritable", inheritable, &capability_set_schema),
              ADJUST("permitted", permitted, &capability_set_schema),
              ADJUST("ambient", ambient, &capability_set_schema)),
};
#undef THIS

#define THIS struct process_limit
static const struct schema rlimit_schema = {
    OBJECT_OF(THIS, PASS_REQUIRED("type", resource, ENUM_OF(rlimit_names)),
              ADJUST_REQUIRED("hard", hard, &schema_u64), ADJUST_REQUIRED("soft", soft, &schema_u64)),
};
#undef THIS

static bool finish_bit_set(void *out, const struct json *value, struct decoding *decoding)
{
    struct bit_set set;

    (void)out;
    return bit_set_parse(value->text, &set) ||
           json_fail(value, decoding->err, "expected a list such as \"0-3,7\"");
}

const struct schema bit_set_schema = {CODEC(string, const char *), .finish = finish_bit_set};

/* The kernel reserves a number for SCHED_ISO but does not implement it, so its headers have no constant. */
static const struct name policy_names[] = {
    {"SCHED_OTHER", SCHED_NORMAL},
    NAMED(SCHED_FIFO),
    NAMED(SCHED_RR),
    NAMED(SCHED_BATCH),
    {"SCHED_ISO", 4},
    NAMED(SCHED_IDLE),
    NAMED(SCHED_DEADLINE),
    {0},
};

static const struct name scheduler_flag_names[] = {
    NAMED(SCHED_FLAG_RESET_ON_FORK),  NAMED(SCHED_FLAG_RECLAIM),
    NAMED(SCHED_FLAG_DL_OVERRUN),     NAMED(SCHED_FLAG_KEEP_POLICY),
    NAMED(SCHED_FLAG_KEEP_PARAMS),    NAMED(SCHED_FLAG_UTIL_CLAMP_MIN),
    NAMED(SCHED_FLAG_UTIL_CLAMP_MAX), {0},
};

static const struct name io_class_names[] = {
    {"IOPRIO_CLASS_RT", IO_CLASS_REALTIME},
    {"IOPRIO_CLASS_BE", IO_CLASS_BEST_EFFORT},
    {"IOPRIO_CLASS_IDLE", IO_CLASS_IDLE},
    {0},
};

#define THIS struct scheduler
static const struct schema scheduler_schema = {
    OBJECT_OF(THIS, ADJUST_REQUIRED("policy", policy, ENUM_OF(policy_names)),
              ADJUST("nice", nice, MAYBE_BETWEEN(-20, 19)), PASS("priority", priority, MAYBE_BETWEEN(0, 99)),
              ADJUST("flags", flags, LIST_OF(ENUM_OF(scheduler_flag_names))),
              PASS("runtime", runtime, &schema_u64), PASS("deadline", deadline, &schema_u64),
              PASS("period", period, &schema_u64)),
};
#undef THIS

#define THIS struct io_priority
static const struct schema io_priority_schema = {
    OBJECT_OF(THIS, ADJUST_REQUIRED("class", class, ENUM_OF(io_class_names)),
              PASS("priority", priority, MAYBE_BETWEEN(0, 7))),
};
#undef THIS

#define THIS struct cpu_affinity
static const struct schema cpu_affinity_schema = {
    OBJECT_OF(THIS, PASS("initial", initial, &bit_set_schema), PASS("final", final, &bit_set_schema)),
};
#undef THIS

#define THIS struct process_config
const struct schema process_schema = {
    OBJECT_OF(THIS, PASS("terminal", terminal, &schema_bool),
              PASS("consoleSize", console_size, &console_size_schema),
              ROW("user", user, &user_schema, CLASS_PASS, ALWAYS_WRITTEN),
              ADJUST_REQUIRED("args", args, &schema_strings), ADJUST("env", env, &schema_strings),
              PASS_REQUIRED("cwd", cwd, &schema_string),
              ADJUST("capabilities", capabilities, &capabilities_schema),
              ADJUST("rlimits", rlimits, LIST_OF(&rlimit_schema)),
              ADJUST("noNewPrivileges", no_new_privileges, &schema_bool),
              PASS("apparmorProfile", apparmor_profile, &schema_string),
              ADJUST("oomScoreAdj", oom_score_adj, MAYBE_BETWEEN(-1000, 1000)),
              PASS("selinuxLabel", selinux_label, &schema_string),
              PASS("execCPUAffinity", exec_cpu_affinity, &cpu_affinity_schema),
              ADJUST("scheduler", scheduler, POINTER_TO(&scheduler_schema)),
              ADJUST("ioPriority", io_priority, POINTER_TO(&io_priority_schema)),
              REFUSE_UNSUPPORTED("commandLine")),
    .finish = finish_process,
};
#undef THIS
