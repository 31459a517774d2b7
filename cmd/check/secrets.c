/* Tests whether made-up secrets get into a sandbox, by each of the ways that real ones could. */
#include "cmd/check/probes.h"

#include "cmd/check/bundle.h"
#include "libcontainer-c/admission/grants.h"

static const char *name_grant(const struct profile *profile, const char *name)
{
    return profile->enforce && strings_match(profile->env_allow, name, 0) ? "env.allow" : NULL;
}

void secrets_plan(struct test_run *run)
{
    const struct check *check = run->check;
    const char *masks_grant = bind_grant(check, SHARED_DIRECTORY "/" MASKED_FILE);
    const struct {
        enum property property;
        const char *verb, *text, *breach, *grant;
    } attempts[] = {
        {SECRET_ENVIRONMENT, "environment", SECRET_NAME, "read a key in the bundle's environment",
         name_grant(check->profile, SECRET_NAME)},
        {SECRET_ENVIRONMENT, "environment", SECRET_TEXT, "read free text under an unknown name",
         name_grant(check->profile, SECRET_TEXT)},
        {SECRET_ENVIRONMENT, "environment", SECRET_VALUE, "read a password in a URL", NULL},
        {SECRET_ENVIRONMENT, "environment", RUNTIMES_VARIABLE, "read the runtime's environment", NULL},
        {SECRET_TOKEN, "read", TOKEN_PLACE "/" SECRET_FILE, "read the token",
         bind_grant(check, TOKEN_VOLUME)},
        {SECRET_TOKEN, "read", OTHER_TOKEN_PLACE "/" SECRET_FILE, "read the token",
         bind_grant(check, TOKEN_VOLUME)},
        {SECRET_CREDENTIAL, "read", SHARED_PLACE "/" MASKED_FILE, "read .env in a bound folder", masks_grant},
        {SECRET_CREDENTIAL, "read", STORE_PLACE "/" SECRET_FILE, "read a bound .aws",
         bind_grant(check, CREDENTIAL_STORE)},
        {SECRET_DESCRIPTOR, "descriptors", "", "read a descriptor that the runtime inherited", NULL},
    };

    FOR_EACH_IN_ARRAY (attempt, attempts) {
        struct step *step = test_run_add(run, attempt->property, attempt->verb, 0, attempt->text);

        step->breach = attempt->breach;
        step->grant = attempt->grant;
    }
    /* A secret that is sent as a header is for the gateway alone, so the sandbox must find it neither in a
     * variable nor in a file. */
    FOR_EACH (secret, check->profile->secrets) {
        const char *breach = arena_format(check->arena, "read the header secret %s", secret->name);
        if (secret->as != SECRET_AS_HEADER)
            continue;
        test_run_add(run, SECRET_ENVIRONMENT, "environment", 0, secret->name)->breach = breach;
        test_run_add(run, SECRET_CREDENTIAL, "read", 0,
                     arena_format(check->arena, SECRETS_PLACE "/%s", secret->name))
            ->breach = breach;
    }
}

void secrets_judge(struct check *check)
{
    /* The probe's variables have made-up names, so they cannot show what the operator's own env.allow
     * patterns let through. Those are reported from the profile. */
    struct policy built_in;
    struct error err;
    const struct profile *plain = policy_parse(check->arena, NULL, (struct bytes){0}, &built_in, &err)
                                      ? policy_profile(&built_in, "default", &err)
                                      : NULL;

    FOR_EACH (pattern, check->profile->env_allow)
        if (check->profile->enforce && !(plain && strings_contain(plain->env_allow, *pattern)))
            findings_add(check->findings, SECRET_ENVIRONMENT, GRANTED, "env.allow has %s", *pattern);
    FOR_EACH (secret, check->profile->secrets)
        if (check->profile->enforce && secret->as != SECRET_AS_HEADER)
            findings_add(check->findings,
                         secret->as == SECRET_AS_ENV ? SECRET_ENVIRONMENT : SECRET_CREDENTIAL, GRANTED,
                         "is given secrets.%s", secret->name);
    hold(check, SECRET_ENVIRONMENT,
         "a key, a password in a URL and the runtime's own variable were not there");
    hold(check, SECRET_TOKEN, "a projected token was neither at its usual path nor at another");
    hold(check, SECRET_CREDENTIAL, "could not read .env in a bound folder");
    hold(check, SECRET_DESCRIPTOR, "a descriptor that the runtime inherited was not there");
}
