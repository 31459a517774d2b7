/* Implements `runcage policy check`. */
#include "libcontainer-c/admission/policy_check.h"

#include "base/text.h"
#include "libcontainer-c/state/policy_file.h"
#include "spec/enforce.h"

#include <errno.h>
#include <unistd.h>

static void add_if_missing(struct arena *arena, const char *key, const char *path, string_list *warnings)
{
    if (path && access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR))
        LIST_PUSH(arena, *warnings, arena_format(arena, "%s: %s does not exist on this host", key, path));
}

/* Each warning is given only once. A profile is listed after the one that it extends, so an inherited warning
 * is reported for the profile where it begins. */
static void check_profiles(struct arena *arena, const struct policy *policy, struct policy_report *report)
{
    string_list given = {0};

    FOR_EACH (profile, policy->profiles) {
        string_list warnings = policy_warnings(arena, policy, profile);
        struct verdict verdict = {0};
        struct error err;

        if (!policy_profile(policy, profile->name, &err) ||
            !enforce_check_profile(arena, profile, &verdict, &err))
            LIST_PUSH(arena, report->errors, arena_strdup(arena, err.message));
        /* artifacts.dir is not checked, because runcage creates that directory itself. */
        for (const struct profile_key *key = profile_keys; key->name; key++)
            if (key->kind == KEY_PATH && !text_equal(key->name, "artifacts.dir"))
                add_if_missing(arena, key->name,
                               *(const char *const *)(const void *)((const char *)profile + key->offset),
                               &warnings);
        FOR_EACH (secret, profile->secrets)
            add_if_missing(arena, arena_format(arena, "secrets.%s", secret->name), secret->file, &warnings);
        FOR_EACH (warning, warnings) {
            if (strings_contain(given, *warning))
                continue;
            LIST_PUSH(arena, given, *warning);
            LIST_PUSH(arena, report->warnings,
                      arena_format(arena, "profile \"%s\": %s", profile->name, *warning));
        }
    }
}

bool policy_check(struct arena *arena, const struct runtime *runtime, const char *draft,
                  struct policy_report *report, struct error *err)
{
    struct problems problems = {.arena = arena};
    struct policy_file file = {.path = draft ? draft : policy_file_find(arena, runtime)};
    struct policy policy;
    struct error untrusted;

    if (!policy_file_read(arena, &file, err))
        return false;
    policy_examine(arena, file.path, file.text, &policy, &problems);
    *report = (struct policy_report){.path = file.path, .errors = problems.messages};

    /* A draft often gets its owner and mode only when it is installed, so for a draft this is only a
     * warning. */
    if (!policy_file_check_owner(&file, &untrusted))
        LIST_PUSH(arena, *(draft ? &report->warnings : &report->errors),
                  arena_strdup(arena, untrusted.message));
    check_profiles(arena, &policy, report);
    return true;
}
