#include "spec/enforce/rules.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

/* Each goes into the receipt, so a bundle must not be able to cause any number of them. */
enum { MOST_DECISIONS = 20000 };

static const struct shape decision_shape = {
    OBJECT_OF(struct decision, MEMBER(struct decision, "action", action, &shape_string, REQUIRED),
              MEMBER(struct decision, "subject", subject, &shape_string, REQUIRED),
              MEMBER(struct decision, "key", key, &shape_string, REQUIRED),
              MEMBER(struct decision, "detail", detail, &shape_string, OPTIONAL)),
};

const struct shape decisions_shape = {CODEC(list, decision_list), .item = &decision_shape};

void decide(struct enforcement *e, const char *action, const char *subject, const char *name, const char *key,
            const char *detail)
{
    if (name)
        subject = arena_format(e->arena, "%s %.256s", subject, name);
    LIST_PUSH(e->arena, e->verdict->decisions, (struct decision){action, subject, key, detail});
}

void record_refusal(struct enforcement *e, const char *key, const char *format, ...)
{
    char reason[768];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    e->verdict->refusal = (struct refusal){arena_strdup(e->arena, reason), key};

    const bool widens =
        text_equal(key, "enforce") || text_starts_with(key, "mounts.") || text_starts_with(key, "limits.");
    fail(e->err, "refused by profile \"%s\": %s (%s%s%s)", e->profile->name, reason,
         widens ? "to allow it: " : "", key, text_equal(key, "enforce") ? ": false" : "");
}

static bool check_profile_available(struct enforcement *e)
{
    const struct profile *profile = e->profile;

    if (profile->backend != BACKEND_NATIVE)
        return refuse(e, "backend", "the %s back end is not available in this release",
                      name_of(backend_names, (int)profile->backend));
    if (profile->enforce && profile->identity != IDENTITY_BUNDLE)
        return refuse(e, "identity", "a unique identity is not available in this release");
    if (profile->enforce && profile->unavailable_key)
        return refuse(e, profile->unavailable_key,
                      "the profile sets a key that is not available in this release");
    return true;
}

static bool enforce_request(struct enforcement *e)
{
    const struct request *request = &e->facts->request;

    if (request->preserved_fds > 0)
        return refuse(e, "enforce", "--preserve-fds would hand the host's descriptors to the workload");
    if (request->no_pivot)
        return refuse(e, "enforce", "--no-pivot would leave the host's mounts within reach");
    if (request->no_new_keyring)
        return refuse(e, "enforce", "--no-new-keyring would share the caller's keyring");
    return true;
}

static bool enforce_field_classes(struct enforcement *e)
{
    oddity_list left = {0};

    FOR_EACH (oddity, e->config->oddities) {
        if (oddity->kind == ODD_UNKNOWN)
            return refuse(e, "enforce", "%s is a field that runcage does not know, so it cannot vouch for it",
                          oddity->path);
        if (oddity->kind == ODD_REFUSED || oddity->kind == ODD_REFUSED_AND_UNSUPPORTED)
            return refuse(e, "enforce", "%s cannot be made safe", oddity->path);
        if (oddity->kind == ODD_MISCASED)
            decide(e, "dropped", "field", oddity->path, "enforce", "wrong letter case");
        else
            LIST_PUSH(e->arena, left, *oddity);
    }
    e->config->oddities = left;
    return true;
}

static bool apply_rules(struct enforcement *e)
{
    /* The rules change copies, never the caller's config. */
    struct process *process = arena_alloc(e->arena, 1, sizeof *process);
    *process = *e->config->process;
    e->config->process = process;
    e->plan->enforced = true;

    if (!enforce_request(e) || !enforce_field_classes(e) || !enforce_annotations(e) ||
        !enforce_namespaces(e) || !enforce_sysctls(e) || !enforce_devices(e))
        return false;
    enforce_pause(e);
    enforce_environment(e);
    if (!enforce_privileges(e) || !enforce_mounts(e) || !enforce_root(e) || !enforce_resources(e) ||
        !enforce_rlimits(e))
        return false;
    if (e->verdict->decisions.count > MOST_DECISIONS)
        return refuse(e, "enforce", "the bundle needs more than %d changes", MOST_DECISIONS);
    return true;
}

bool enforce(struct arena *arena, const struct plan *asked, const struct profile *profile,
             const struct facts *facts, struct verdict *verdict, struct error *err)
{
    *verdict = (struct verdict){.plan = *asked};
    verdict->plan.backend = profile->backend;

    struct enforcement e = {arena, profile, facts, verdict, &verdict->plan, &verdict->plan.config, err};
    return check_profile_available(&e) && (!profile->enforce || apply_rules(&e)) &&
           check_runnable(e.plan, facts, err);
}

bool enforce_check_profile(struct arena *arena, const struct profile *profile, struct verdict *verdict,
                           struct error *err)
{
    return check_profile_available(
        &(struct enforcement){.arena = arena, .profile = profile, .verdict = verdict, .err = err});
}
