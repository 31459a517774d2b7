/* The tables that read the "linux.seccomp" object of config.json. */
#include "spec/seccomp_profile.h"

#include "spec/config_fields.h"

#include <linux/seccomp.h>

const struct name action_names[] = {
    {"SCMP_ACT_KILL_THREAD", ACTION_KILL_THREAD},
    {"SCMP_ACT_KILL", ACTION_KILL_THREAD},
    {"SCMP_ACT_KILL_PROCESS", ACTION_KILL_PROCESS},
    {"SCMP_ACT_TRAP", ACTION_TRAP},
    {"SCMP_ACT_ERRNO", ACTION_ERRNO},
    {"SCMP_ACT_TRACE", ACTION_TRACE},
    {"SCMP_ACT_ALLOW", ACTION_ALLOW},
    {"SCMP_ACT_LOG", ACTION_LOG},
    {"SCMP_ACT_NOTIFY", ACTION_NOTIFY},
    {0},
};

const struct name comparison_names[] = {
    {"SCMP_CMP_NE", COMPARE_NE},
    {"SCMP_CMP_LT", COMPARE_LT},
    {"SCMP_CMP_LE", COMPARE_LE},
    {"SCMP_CMP_EQ", COMPARE_EQ},
    {"SCMP_CMP_GE", COMPARE_GE},
    {"SCMP_CMP_GT", COMPARE_GT},
    {"SCMP_CMP_MASKED_EQ", COMPARE_MASKED_EQ},
    {0},
};

const struct name filter_flag_names[] = {
    {"SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV", FILTER_FLAG_WAIT_KILLABLE},
    {"SECCOMP_FILTER_FLAG_TSYNC", SECCOMP_FILTER_FLAG_TSYNC},
    {"SECCOMP_FILTER_FLAG_LOG", SECCOMP_FILTER_FLAG_LOG},
    {"SECCOMP_FILTER_FLAG_SPEC_ALLOW", SECCOMP_FILTER_FLAG_SPEC_ALLOW},
    {0},
};

static bool finish_argument(void *out, const struct json *value, struct decoding *decoding)
{
    const struct seccomp_argument *argument = out;

    return argument->index < 6 ||
           json_fail(json_member(value, "index"), decoding->err, "a system call has arguments 0 to 5");
}

#define THIS struct seccomp_argument
static const struct schema argument_schema = {
    OBJECT_OF(THIS, PASS_REQUIRED("index", index, &schema_u32), PASS("value", value, &schema_u64),
              PASS("valueTwo", value_two, &schema_u64), PASS_REQUIRED("op", op, ENUM_OF(comparison_names))),
    .finish = finish_argument,
};
#undef THIS

#define THIS struct seccomp_rule
static const struct schema rule_schema = {
    OBJECT_OF(THIS, PASS_REQUIRED("names", names, &schema_strings),
              ADJUST_REQUIRED("action", action, ENUM_OF(action_names)),
              PASS("errnoRet", errno_ret, MAYBE_BETWEEN(0, 65535)),
              PASS("args", args, LIST_OF(&argument_schema))),
};
#undef THIS

#define THIS struct seccomp_profile
const struct schema seccomp_profile_schema = {
    OBJECT_OF(THIS, ROW("defaultAction", default_action, ENUM_OF(action_names), CLASS_ADJUST, ALWAYS_WRITTEN),
              PASS("defaultErrnoRet", default_errno_ret, MAYBE_BETWEEN(0, 65535)),
              ADJUST("architectures", architectures, &schema_strings),
              PASS("flags", flags, LIST_OF(ENUM_OF(filter_flag_names))),
              REFUSE("listenerPath", listener_path, &schema_string),
              PASS("listenerMetadata", listener_metadata, &schema_string),
              PASS("syscalls", rules, LIST_OF(&rule_schema))),
};
#undef THIS

bool seccomp_profile_notifies(const struct seccomp_profile *profile)
{
    FOR_EACH (rule, profile->rules)
        if (rule->action == ACTION_NOTIFY)
            return true;
    return profile->default_action == ACTION_NOTIFY;
}
