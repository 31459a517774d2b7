#include "cmd/runcage/verb.h"

#include "cmd/runcage/table.h"
#include "libcontainer-c/admission/admission.h"

#include <stdio.h>
#include <unistd.h>

enum { PAGE_WIDTH = 110 };

struct explain_flags {
    const char *bundle;
    bool json;
};

static struct table section(struct arena *arena, const char *heading)
{
    struct table title = {.arena = arena, .indent = ""};

    TABLE_ADD(&title, heading);
    table_print(&title);
    return (struct table){.arena = arena, .indent = "  ", .wrap_at = PAGE_WIDTH};
}

static void print_profile(const struct admission *admission)
{
    struct arena *arena = admission->arena;
    struct table table =
        section(arena, arena_format(arena, "Profile \"%s\" (%s)", admission->profile->name,
                                    admission->policy.path ? admission->policy.path : "built in"));

    for (const struct profile_key *key = profile_keys; key->name; key++) {
        const char *value = profile_describe(arena, admission->profile, key);

        if (value)
            TABLE_ADD(&table, key->name, value);
    }
    table_print(&table);
}

static void print_decisions(const struct admission *admission)
{
    const decision_list decisions = admission->verdict.decisions;

    printf("\n");

    struct table table =
        section(admission->arena, arena_format(admission->arena, "%s would run%s", admission->config_path,
                                               decisions.count > 0 ? ", with these changes:" : " as it is."));

    if (decisions.count > 0)
        TABLE_ADD(&table, "ACTION", "SUBJECT", "POLICY KEY", "DETAIL");
    FOR_EACH (decision, decisions)
        TABLE_ADD(&table, decision->action, decision->subject, decision->key, decision->detail);
    table_print(&table);
}

static void print_text(const struct admission *admission, const struct error *refusal)
{
    print_profile(admission);
    if (admission->facts.unchecked.count > 0) {
        printf("\n");

        struct table table =
            section(admission->arena, "Could not be checked on this host, so `create` may decide otherwise:");
        table.wrap_at = 0;
        FOR_EACH (fact, admission->facts.unchecked)
            TABLE_ADD(&table, *fact);
        table_print(&table);
    }
    if (refusal)
        printf("\nruncage: %s\n", refusal->message);
    else if (admission->config_path)
        print_decisions(admission);
}

static void print_json(const struct admission *admission, const struct error *refusal)
{
    struct json_writer *writer = json_begin(admission->arena, JSON_INDENTED);

    json_open_object(writer, NULL);
    json_put_string(writer, "profile", admission->profile->name);
    json_put_string(writer, "policy", admission->policy.path);
    json_put_string(writer, "policySha256", admission->policy.sha256.hex);
    json_open_object(writer, "settings");
    profile_encode_members(admission->profile, writer);
    json_close_object(writer);
    json_put_string(writer, "config", admission->config_path);
    json_put_bool(writer, "refused", refusal != NULL);
    if (refusal) {
        json_open_object(writer, "refusal");
        json_put_string(writer, "reason", admission->verdict.refusal.reason);
        json_put_string(writer, "key", admission->verdict.refusal.key);
        json_put_string(writer, "message", refusal->message);
        json_close_object(writer);
    } else {
        json_put_string(writer, "refusal", NULL);
    }
    schema_encode(&decisions_schema, refusal ? &(decision_list){0} : &admission->verdict.decisions,
                  "decisions", writer);
    json_put_strings(writer, "unchecked", admission->facts.unchecked);
    json_close_object(writer);
    printf("%s", json_end(writer).data);
}

static bool explain(struct call *call, struct error *err)
{
    const struct explain_flags *flags = call->flags;
    const char *bundle = flags->bundle ? flags->bundle : access("config.json", F_OK) == 0 ? "." : NULL;
    OWNED_ADMISSION admission = admission_begin(call->arena, TO_EXPLAIN);

    if (!admission_choose_profile(&admission, &call->runtime, err) ||
        (bundle && !admission_read_bundle(&admission, bundle, err)))
        return false;

    const bool admitted =
        bundle ? admission_judge(&admission, (struct request){0}, err)
               : enforce_check_profile(call->arena, admission.profile, &admission.verdict, err);
    if (!admitted && !admission.verdict.refusal.reason)
        return false;
    (flags->json ? print_json : print_text)(&admission, admitted ? NULL : err);
    call->exit_status = admitted ? 0 : 1;
    return true;
}

static const struct flag flags[] = {
    FLAG(struct explain_flags, "bundle", "b", "PATH",
         "a bundle's directory or its config file (default: the working directory, if it is one)", bundle),
    FLAG(struct explain_flags, "json", NULL, NULL, "print JSON", json),
    {0},
};

const struct verb verb_explain = {
    .name = "explain",
    .operands = "",
    .summary = "show the profile and what it would do to a bundle, running nothing",
    .flags = flags,
    .flags_size = sizeof(struct explain_flags),
    .takes_global_flags = true,
    .run = explain,
};
