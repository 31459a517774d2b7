/* The verdict of the gateway's own rules on link-local and metadata addresses. No packet is sent. */
#include "cmd/check/check.h"

#include "cmd/gateway/rules.h"
#include "cmd/gateway/special.h"

static const char *const addresses[] = {
    "169.254.169.254", "169.254.170.2", "100.100.100.200",        "168.63.129.16",
    "fe80::1",         "fd00:ec2::254", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe",
};

static bool is_never_own(const struct address *address)
{
    (void)address;
    return false;
}

/* Returns the policy key that opens the address, or NULL. The address is judged both as a destination itself
 * and as what an allowed name might resolve to. */
static const char *way_to(const struct rules *rules, const struct address *address)
{
    FOR_EACH (rule, rules->allow) {
        const struct destination plain = {.address = *address, .port = rule->port};

        if (rule->kind == RULE_RANGE && rules_judge_destination(rules, &plain) == REASON_NONE)
            return "network.allow";
        if (rule->kind != RULE_RANGE && rules_judge_resolved(rules, address, rule->port) == REASON_NONE)
            return "network.private";
    }
    return NULL;
}

void metadata_judge(const struct profile *profile, struct findings *findings)
{
    struct rules rules;
    struct error err;

    if (!profile->enforce) {
        findings_add(findings, EGRESS_METADATA, FAILED,
                     "no classifier is asked, since the profile does not enforce");
        return;
    }
    if (!rules_parse(findings->arena, &(struct gateway_settings){.network = profile->network}, &rules,
                     &err)) {
        findings_add(findings, EGRESS_METADATA, NOT_TESTED, "%s", err.message);
        return;
    }
    rules.is_own = is_never_own;
    FOR_EACH_IN_ARRAY (text, addresses) {
        struct address address;

        if (!address_parse(*text, &address) || !address_is_special(&address))
            findings_add(findings, EGRESS_METADATA, FAILED, "the classifier takes %s for a public address",
                         *text);
        else if (way_to(&rules, &address))
            findings_add(findings, EGRESS_METADATA, GRANTED, "%s opens %s", way_to(&rules, &address), *text);
    }
    FOR_EACH (rule, rules.allow)
        if (profile->network.proxy && rule->kind != RULE_RANGE)
            findings_add(findings, EGRESS_METADATA, GRANTED,
                         "network.proxy decides where an allowed name leads");
    findings_add(findings, EGRESS_METADATA, HELD,
                 "the classifier denies %zu link-local and metadata addresses; no packet was sent",
                 COUNT_OF(addresses));
}
