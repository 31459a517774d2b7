#include "cmd/runcage/global_flags.h"

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"

#include <stdalign.h>
#include <string.h>
#include <sys/param.h>

#define PROFILE_PREFIX "runcage-"

#define GLOBAL(...) FLAG(struct global_flags, __VA_ARGS__)

static const struct flag global_flags[] = {
    GLOBAL("policy", NULL, "FILE", "the policy (default: /etc/runcage/policy.json, if it exists)",
           runtime.policy),
    GLOBAL("profile", NULL, "NAME", "the profile (default: NAME if called as runcage-NAME, else \"default\")",
           runtime.profile),
    GLOBAL("root", NULL, "DIR", "where the state of containers is kept (default: /run/runcage)",
           runtime.root),
    GLOBAL("log", NULL, "FILE", "a file for messages; errors go to stderr as well", log),
    GLOBAL("log-format", NULL, "FORMAT", "text (default) or json", log_format),
    GLOBAL("debug", NULL, NULL, "log more", debug),
    GLOBAL("version", "v", NULL, "print the version", version),
    GLOBAL("systemd-cgroup", NULL, NULL,
           "have systemd make the cgroup; linux.cgroupsPath is SLICE:PREFIX:NAME", runtime.systemd_cgroup),
    GLOBAL("rootless", NULL, "MODE",
           "whether a plain container may run without a cgroup: true, false or auto", rootless),
    GLOBAL("criu", NULL, "PATH", NULL, criu),
    {0},
};

const struct flag *global_flags_list(struct arena *arena)
{
    return with_runsc_flags(arena, global_flags, offsetof(struct global_flags, runsc));
}

/* Engines cannot pass a flag to every call, but they do call the path that they were given. */
static bool choose_profile(const char *called_as, struct runtime *runtime, struct error *err)
{
    const char *name = path_leaf(called_as);
    const char *profile = text_starts_with(name, PROFILE_PREFIX) ? name + strlen(PROFILE_PREFIX) : NULL;

    if (profile && runtime->profile && !text_equal(profile, runtime->profile))
        return fail(err, "called as %s, but with --profile %s", name, runtime->profile);
    if (profile)
        runtime->profile = profile;
    runtime->runsc.gvisor |= text_equal(name, "runsc");
    return true;
}

static bool read_rootless(const char *mode, struct runtime *runtime, struct error *err)
{
    static const struct name modes[] = {{"auto", ROOTLESS_AUTO}, {"true", ROOTLESS_YES}, {"1", ROOTLESS_YES},
                                        {"false", ROOTLESS_NO},  {"0", ROOTLESS_NO},     {0}};
    const struct name *found = name_find(modes, mode ? mode : "auto");

    if (found)
        runtime->rootless = (enum rootless_mode)found->value;
    return found || fail(err, "invalid value \"%s\" for --rootless: use true, false or auto", mode);
}

static bool open_log(const struct global_flags *flags, struct error *err)
{
    const bool json = text_equal(flags->log_format, "json");

    if (flags->log_format && !json && !text_equal(flags->log_format, "text"))
        return fail(err, "invalid log-format: %s", flags->log_format);
    return log_open(log_descriptor() < 0 ? flags->log : NULL, json ? LOG_JSON : LOG_TEXT, flags->debug, err);
}

bool global_flags_apply(struct global_flags *flags, const char *called_as, struct call *call,
                        struct error *err)
{
    if (!open_log(flags, err) || !read_rootless(flags->rootless, &flags->runtime, err) ||
        !runsc_flags_read(call->arena, &flags->runsc, &flags->runtime.runsc, err) ||
        !choose_profile(called_as, &flags->runtime, err))
        return false;
    call->runtime = flags->runtime;
    call->log = (struct log_settings){flags->log, text_equal(flags->log_format, "json"), flags->debug};
    return true;
}

/* What was given after the verb for one global flag. An array of these follows the verb's own values. */
struct late_value {
    string_list texts;
    bool on;
};

static size_t late_offset(size_t size, const struct flag *flag)
{
    return roundup(size, alignof(struct late_value)) +
           (size_t)(flag - global_flags) * sizeof(struct late_value);
}

/* A verb's own flag of the same name wins, as `audit list --profile` does. */
const struct flag *global_flags_append(struct arena *arena, const struct flag *verbs_own, size_t *size)
{
    LIST(struct flag) all = {0};
    const struct flag *flag = verbs_own;

    for (; flag->name; flag++)
        LIST_PUSH(arena, all, *flag);
    for (flag = global_flags; flag->name; flag++) {
        struct flag late = *flag;

        late.kind = flag->placeholder ? FLAG_REPEATS : FLAG_PLAIN;
        late.offset = late_offset(*size, flag) + (flag->placeholder ? offsetof(struct late_value, texts)
                                                                    : offsetof(struct late_value, on));
        if (flag->help && !text_equal(flag->name, "version") && !flag_find(verbs_own, flag->name))
            LIST_PUSH(arena, all, late);
    }
    *size = late_offset(*size, flag);
    LIST_PUSH(arena, all, (struct flag){0});
    return all.items;
}

/* An empty value is most likely a variable that was not set. A later value never replaces an earlier one,
 * which a wrapper or a link may have fixed. */
static bool merge_text(const struct flag *flag, const char *text, const char **value, struct error *err)
{
    if (!*text)
        return fail(err, "--%s: the value is empty", flag->name);
    if (*value && !text_equal(*value, text))
        return text_equal(flag->name, "profile")
                   ? fail(err, "two profiles are named: %s and %s", *value, text)
                   : fail(err, "--%s is given twice: %s and %s", flag->name, *value, text);
    *value = text;
    return true;
}

bool global_flags_merge(struct global_flags *flags, const void *values, size_t size, struct error *err)
{
    for (const struct flag *flag = global_flags; flag->name; flag++) {
        const struct late_value *late = (const void *)((const char *)values + late_offset(size, flag));
        void *value = (char *)flags + flag->offset;

        if (late->on)
            *(bool *)value = true;
        FOR_EACH (text, late->texts)
            if (!merge_text(flag, *text, value, err))
                return false;
    }
    return true;
}
